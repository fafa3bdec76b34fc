#include "ops/cost.h"

namespace linalgd {
namespace {

struct Rates {
  double flops_per_second;
  double bytes_per_second;
  double seconds_per_matrix;
};

// Well below the peaks, since small and awkward shapes come nowhere near those.
constexpr Rates kCpuRates{5e9, 1e9, 2e-7};
constexpr Rates kGpuRates{5e11, 1e10, 1e-9};

}  // namespace

double EstimateFlops(const Cost& cost, const Problem& problem) {
  const double flops = (cost.factor_flops * static_cast<double>(problem.batch.CountOf(0))) +
                       (cost.apply_flops * static_cast<double>(problem.batch.count()));
  return IsComplex(problem.kind.dtype()) ? 4 * flops : flops;
}

double EstimateSeconds(const Cost& cost, const Problem& problem, Processor processor) {
  const bool gpu = processor == Processor::kGpu;
  const Rates& rates = gpu ? kGpuRates : kCpuRates;
  return (EstimateFlops(cost, problem) / rates.flops_per_second) +
         (static_cast<double>(problem.bytes()) / rates.bytes_per_second) +
         (static_cast<double>(problem.batch.count()) * rates.seconds_per_matrix) +
         (gpu ? cost.gpu_loop_seconds * static_cast<double>(problem.batch.CountOf(0)) : 0);
}

double SecondsToCross(int64_t bytes) {
  return static_cast<double>(bytes) / kGpuRates.bytes_per_second;
}

}  // namespace linalgd
