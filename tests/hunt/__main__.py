"""Hunts for wrong answers on a server of its own, which it starts from LINALGD_BIN_DIR.

It exits with 1 after a wrong answer, a lost worker or a blamed device, and with 3 if it found none
but ran out of time. Flags that it does not know go to linalgd.
"""

from __future__ import annotations

import argparse
import math
import os
import sys
from pathlib import Path

import numpy as np

from hunt.cases import SIZES, draw_case
from hunt.run import hunt
from support import environment
from support.server import Server


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m hunt", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--cases", type=int, default=1000, help="how many to draw (default: %(default)s)")
    add("--seed", type=int, default=1)
    add("--only", type=int, nargs="+", metavar="NUMBER", help="run these cases instead")
    add("--sizes", choices=SIZES, default="full", help="small suits the emulator")
    add("--devices", default=environment.device(), help="default: LINALGD_TEST_DEVICE, or cpu")
    add("--seconds", type=float, default=math.inf, help="begin no case after this long")
    processes = max(len(os.sched_getaffinity(0)) - 2, 2)
    add("--processes", type=int, default=processes, help="callers (default: %(default)s)")
    add("--save", type=Path, metavar="FOLDER", help="gets the log, and failed cases' operands")
    return parser


def main() -> int:
    settings, flags = _parser().parse_known_args()
    with Server(*flags, devices=settings.devices) as server:
        print(f"Seed {settings.seed} on {settings.devices}", *flags, flush=True)
        report = hunt(
            server,
            settings.seed,
            settings.only or range(settings.cases),
            sizes=settings.sizes,
            processes=settings.processes,
            seconds=settings.seconds,
        )
        print(report.table(), flush=True)
    if settings.save:
        settings.save.mkdir(parents=True, exist_ok=True)
        (settings.save / "linalgd.log").write_text(server.log())
        # Another processor or NumPy may round a case's products differently.
        for outcome in report.failures[:20]:
            case = draw_case(settings.seed, outcome.number, SIZES[settings.sizes])
            path = settings.save / f"{settings.seed}-{outcome.number}"
            np.savez_compressed(path, **case.operands())
    return 1 if report.has_failed else 0 if report.is_complete else 3


if __name__ == "__main__":
    sys.exit(main())
