// Finds the matrices with which cuSOLVER's geev (12.0.4 at least) is known to go wrong.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

enum class GeevRisk : uint8_t {
  kNone,
  // Most entries are equal in size. The rounding errors of its sums then all go one way, and come
  // to ten times LAPACK's.
  kDrift,
  // It may hold a long cycle: a permutation, weighted or shifted. A bulge of the QR iteration can
  // then collapse to exact zeros, and geev dies of an illegal instruction. A trace of noise in each
  // entry is enough to prevent that.
  kFault,
};

template <class T>
class GeevRisks {
 public:
  // Waits, and returns one for each square matrix.
  static std::vector<GeevRisk> Find(Context& context, Stack<T> a);
  // Does what geev would, with our own kernel. Returns false if the matrices are too large for
  // that.
  static bool Avoid(Context& context, Stack<T> a, Stack<T> w, Stack<T> v, Infos infos);
};

}  // namespace linalgd::cuda
