"""The entry point behind bench/run."""

import importlib
import sys

_USAGE = """usage: bench/run COMMAND [flags]

  arrays     maps, reductions and transposes on the device, beside PyTorch
  checks     what checking answers costs on the device, for each value of --verify
  crowd      one tenant's calls beside another's, and how two tenants share a device
  from-gpu   calls on device tensors and on PyTorch's, beside the peers in process
  kernels    our CUDA backend beside PyTorch, CuPy and JAX, with the data on the device
  mixed      eigh of matrices of mixed orders through client.map, beside NumPy
  numpy      svd and eig from NumPy array to NumPy array, beside PyTorch and NumPy in process
  programs   what a further step of a pipeline costs, sent whole and cached
  recovery   how long callers wait after a GPU fault
  report     Markdown tables and a chart from the result files of `kernels`
  resident   a Kalman filter and lu_solve on tensors that stay on the server
  service    throughput and latency through gRPC, beside what a user would do instead
  workloads  the six example programs, beside PyTorch, CuPy, JAX and NumPy

Each command has --help."""

# Imported on demand: `kernels` and `checks` need no gRPC, and the others can do without PyTorch.
_COMMANDS = {
    "arrays": "bench.arrays",
    "checks": "bench.checks",
    "crowd": "bench.crowd.command",
    "from-gpu": "bench.from_gpu.command",
    "kernels": "bench.kernels.command",
    "mixed": "bench.mixed",
    "numpy": "bench.from_numpy.command",
    "programs": "bench.programs",
    "recovery": "bench.recovery",
    "report": "bench.report.command",
    "resident": "bench.resident.command",
    "service": "bench.service.command",
    "workloads": "bench.workloads.command",
}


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
