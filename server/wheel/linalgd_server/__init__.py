"""Where the programs of linalgd are, and how to run them. linalgd.serve() relies on it."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

_PACKAGE = Path(__file__).resolve().parent
_NVIDIA_LIBRARIES = "nvidia/cu13/lib"


def program(name: str) -> Path:
    return _PACKAGE / "bin" / name


def environment() -> dict[str, str]:
    """This process's, in which the CUDA worker can find NVIDIA's wheels.

    Its rpath finds those beside this package. But pip leaves them where they are if it sees them
    elsewhere, as from a virtual environment with the system's packages.
    """
    variables = dict(os.environ)
    folders = [Path(site, _NVIDIA_LIBRARIES).resolve() for site in sys.path if os.path.isabs(site)]
    beside = (_PACKAGE.parent / _NVIDIA_LIBRARIES).resolve()
    if others := [str(f) for f in folders if f != beside and os.path.isdir(f)]:
        # That variable comes before an rpath.
        paths = [variables.get("LD_LIBRARY_PATH"), str(beside), *others]
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, paths))
    return variables


def run_linalgd() -> NoReturn:
    _become("linalgd")


def run_linalgctl() -> NoReturn:
    _become("linalgctl")


def _become(name: str) -> NoReturn:
    # Python ignores these, which a program would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(program(name), [name, *sys.argv[1:]], environment())
