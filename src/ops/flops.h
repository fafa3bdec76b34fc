// The terms in which operations.yaml estimates an operation's cost.
#pragma once

#include <algorithm>
#include <cstdint>

namespace linalgd {

// A product of sizes, in floating point so that it cannot overflow.
constexpr double Volume(int64_t a, int64_t b, int64_t c = 1) {
  return static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c);
}

constexpr double LuFlops(int64_t n) { return Volume(n, n, n) * 2 / 3; }

constexpr double QrFlops(int64_t m, int64_t n) { return 2 * Volume(m, n, std::min(m, n)); }

// Of a factorization that goes through all that is left at each column. Memory bounds that, so it
// counts as this many times its arithmetic.
constexpr double ColumnwiseFlops(int64_t m, int64_t n) { return 10 * QrFlops(m, n); }

// Of the thin SVD.
constexpr double SvdFlops(int64_t m, int64_t n) {
  const int64_t k = std::min(m, n);
  return (6 * Volume(m, n, k)) + (20 * Volume(k, k, k + 50));
}

// Beyond some order, a GPU may take an SVD or a general eigenproblem one matrix at a time. Such a
// call of cuSOLVER is bound by launches, so its time grows with the order.
constexpr double LoopSeconds(int64_t n) {
  constexpr int64_t kLargestBatchedOrder = 512;
  return n > kLargestBatchedOrder ? 1e-4 * static_cast<double>(n) : 0;
}

}  // namespace linalgd
