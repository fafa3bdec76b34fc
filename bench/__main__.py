"""The entry point behind bench/run."""

import importlib
import sys

_USAGE = """usage: bench/run COMMAND [flags]

  kernels    our CUDA backend beside PyTorch, CuPy and JAX, with the data on the device
  recovery   how long callers wait after a GPU fault

Each command has --help."""

# Imported on demand: one needs no gRPC, and the other no PyTorch.
_COMMANDS = {"kernels": "bench.kernels.command", "recovery": "bench.recovery"}


def main(arguments: list[str]) -> int:
    if arguments in (["--help"], ["-h"]):
        print(_USAGE)
        return 0
    if not arguments or arguments[0] not in _COMMANDS:
        print(_USAGE, file=sys.stderr)
        return 2
    status: int = importlib.import_module(_COMMANDS[arguments[0]]).main(arguments[1:])
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
