// Rough estimates of work. They size pieces and set deadlines, so a factor of a few is no harm.
#pragma once

#include <cstdint>

#include "core/problem.h"

namespace linalgd {

struct Cost {
  // Real operations for each distinct matrix of the first operand, such as its factorization.
  double factor_flops = 0;
  // Real operations for each matrix of the batch.
  double apply_flops = 0;
  // The latency of one library call, where a GPU has to take matrices one by one.
  double gpu_loop_seconds = 0;
};

enum class Processor : uint8_t { kCpu, kGpu };

double EstimateFlops(const Cost& cost, const Problem& problem);

// On one thread of a CPU, or one stream of a GPU.
double EstimateSeconds(const Cost& cost, const Problem& problem, Processor processor);
// The part of that which a GPU spends on bringing so many bytes over its bus.
double SecondsToCross(int64_t bytes);

}  // namespace linalgd
