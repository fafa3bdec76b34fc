import functools
import os


@functools.cache
def count() -> int:
    """Those that this process may use. Only Linux can tell, so no import may ask."""
    return len(os.sched_getaffinity(0))
