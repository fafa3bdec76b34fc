// Fused kernels for small matrices. They read and write row-major tensors once, screen for NaN and
// Inf on the way, and write `info` and the blanks of a failed matrix themselves.
#pragma once

#include <cstdint>

#include "backend/cuda/context.h"
#include "backend/stack.h"
#include "core/options.h"

namespace linalgd::cuda {

// A matrix has a lane for each row, within one warp.
inline constexpr int64_t kLargestSmallOrder = 32;

enum class LuGoal : uint8_t { kFactors, kDeterminant, kSolve, kInverse };

template <class T>
struct LuJob {
  LuGoal goal = LuGoal::kFactors;
  bool no_pivot = false;
  Stack<T> a;
  Stack<T> rhs;
  Stack<T> out;  // The factors, the determinant or its sign, the solution, or the inverse.
  Stack<int32_t> pivots;
  Stack<Real<T>> log_abs;  // If present, `out` gets the sign.
  Status info;
};

template <class T>
class SmallLu {
 public:
  static void Launch(Context& context, const LuJob<T>& job);
};

template <class T>
struct CholeskyJob {
  Stack<T> a;
  Stack<T> out;
  Status info;
  bool upper = false;
};

template <class T>
class SmallCholesky {
 public:
  static void Launch(Context& context, const CholeskyJob<T>& job);
};

enum class Factors : uint8_t { kTriangle, kCholesky, kLu };

template <class T>
struct SubstitutionJob {
  Factors factors = Factors::kTriangle;
  bool upper = false;
  bool unit = false;
  Transpose trans = Transpose::kNo;
  Stack<T> a;
  Stack<int32_t> pivots;
  Status verdict;  // If present, the `info` of the factorization, which then judges `a`.
  Stack<T> rhs;    // If absent, the identity: the inverse from a Cholesky factor.
  Stack<T> out;
  Status info;
};

template <class T>
class SmallSubstitution {
 public:
  static void Launch(Context& context, const SubstitutionJob<T>& job);
};

}  // namespace linalgd::cuda
