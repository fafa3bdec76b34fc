// The LU, Cholesky and triangular families. The kernels read and write their tensors once, screen
// for NaN and Inf on the way, and write `info` and the blanks of a failed matrix themselves.
//
// Each function returns false, having done nothing, for work that does not suit it. The `Tiny`
// ones keep a matrix in one thread's registers and the `Small` ones a row in each lane's, and both
// need row-major stacks. The `Strip` ones give a matrix a block, whose warps keep a few columns
// each in registers. They and the others, which give a matrix a team of threads, take any layout.
#pragma once

#include <cstdint>

#include "backend/blas_types.h"
#include "backend/cuda/context.h"
#include "backend/stack.h"
#include "core/options.h"

namespace linalgd::cuda {

// A matrix has a lane for each row, within one warp.
inline constexpr int64_t kLargestSmallOrder = 32;

// One group of lanes walks through all the right-hand sides of its matrix, so not too many.
template <class T>
bool IsSmallSystem(const Stack<T>& a, const Stack<T>& rhs = {}) {
  constexpr int64_t kMostColumns = 256;
  return a.rows <= kLargestSmallOrder && a.cols <= kLargestSmallOrder && rhs.cols <= kMostColumns;
}

// Where a panel lies in a larger matrix that has been screened. Pivots and failures are counted
// from its first row, and `info` keeps the first failure.
struct Panel {
  bool is_panel = false;
  int first = 0;
};

enum class LuGoal : uint8_t { kFactors, kDeterminant, kSolve, kInverse };

template <class T>
struct LuArgs {
  LuGoal goal = LuGoal::kFactors;
  bool no_pivot = false;
  Stack<T> a;
  Stack<T> rhs;
  Stack<T> out;  // The factors, the determinant or its sign, the solution, or the inverse.
  Stack<int32_t> pivots;
  Stack<Real<T>> log_abs;  // If present, `out` gets the sign.
  Infos info;
  Panel panel;
  Stack<int32_t>
      order;  // If present, it gets the row of `a` that each row of the factors came from.
};

template <class T>
bool TryTinyLu(Context& context, const LuArgs<T>& args);
template <class T>
bool TrySmallLu(Context& context, const LuArgs<T>& args);
template <class T>
bool TryStripLu(Context& context, const LuArgs<T>& args);
// By strips if it can. Otherwise only factors and solutions.
template <class T>
bool TryLu(Context& context, const LuArgs<T>& args);

template <class T>
struct CholeskyArgs {
  Stack<T> a;
  Stack<T> out;
  Infos info;
  bool upper = false;
  Panel panel;
};

template <class T>
bool TryTinyCholesky(Context& context, const CholeskyArgs<T>& args);
template <class T>
bool TrySmallCholesky(Context& context, const CholeskyArgs<T>& args);
// Only for a lower triangle.
template <class T>
bool TryStripCholesky(Context& context, const CholeskyArgs<T>& args);
// By strips if it can.
template <class T>
bool TryCholesky(Context& context, const CholeskyArgs<T>& args);

enum class Factors : uint8_t { kTriangle, kCholesky, kLu };

template <class T>
struct SubstitutionArgs {
  Factors factors = Factors::kTriangle;
  bool upper = false;
  bool unit = false;
  Transpose trans = Transpose::kNo;
  Stack<T> a;
  Stack<int32_t> pivots;
  Infos verdict;  // If present, the `info` of the factorization, which then judges `a`.
  Stack<T> rhs;   // If absent, the identity: the inverse from a Cholesky factor.
  Stack<T> out;
  Infos info;  // If absent, nothing is screened.
};

template <class T>
bool TryTinySubstitution(Context& context, const SubstitutionArgs<T>& args);
template <class T>
bool TrySmallSubstitution(Context& context, const SubstitutionArgs<T>& args);
// For a few right-hand sides and a triangle of any order, which it reads from where it lies.
template <class T>
bool TryStreamedSubstitution(Context& context, const SubstitutionArgs<T>& args);
// The same with many blocks for each matrix, and without pivots.
template <class T>
bool TryChainedSubstitution(Context& context, const SubstitutionArgs<T>& args);

// Overwrites x with the solution. For many right-hand sides and a small triangle.
template <class T>
struct TrsmArgs {
  Triangle triangle;
  Stack<T> a;
  Stack<T> x;
};

template <class T>
bool TryTrsm(Context& context, const TrsmArgs<T>& args);

}  // namespace linalgd::cuda
