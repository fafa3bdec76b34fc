// QR and least squares, with a team of threads for each matrix. The kernels take stacks of any
// layout and entries of any magnitude. Each function returns false, having done nothing, for work
// that does not suit it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backend/cuda/context.h"
#include "backend/stack.h"

namespace linalgd::cuda {

// Outputs that are absent are not made.
template <class T>
struct QrArgs {
  Stack<T> a;
  Stack<T> h;  // R and the reflectors, as LAPACK has them. It may be `a`.
  Stack<T> tau;
  Stack<T> r;
  Stack<T> q;
  Infos info;  // If absent, nothing is screened.
};

// out = Q c, or Q^H c. With `conjugate`, the reflectors' conjugates are taken.
template <class T>
struct ReflectArgs {
  Stack<T> h;
  Stack<T> tau;
  Stack<T> c;  // If absent, the leading columns of the identity.
  Stack<T> out;
  bool adjoint = false;
  bool conjugate = false;
  Infos info;  // If absent, nothing is screened.
};

// A matrix whose full rank is not certain, or whose size is extreme, gets the `info` kInfoDoubtful
// and raises the context's doubt.
template <class T>
struct LstsqArgs {
  Stack<T> a;
  Stack<T> rhs;
  double rcond = 0;
  Stack<T> x;
  Stack<Real<T>> residuals;
  Stack<int32_t> rank;
  Infos info;
  SweepLimit sweep_limit;
};

// Whether one team may take in a least-squares problem, a slab of rows at a time.
template <class T>
bool SuitsSlabs(const LstsqArgs<T>& args) {
  // It goes through all the rows alone, so beyond the first length it needs a batch around it.
  constexpr int64_t kMostLoneRows = 4096;
  constexpr int64_t kRowsPerMatrix = 256;
  // Each slab adds a rounding error to R, and their sum must stay under the cutoff of the rank.
  constexpr int64_t kMostRows = sizeof(T) < 16 ? 16384 : 8192;
  const Stack<T>& a = args.a;
  return a.rows >= a.cols &&
         a.rows <= std::clamp(kRowsPerMatrix * a.count, kMostLoneRows, kMostRows) &&
         HasShortSteps(a) && HasShortSteps(args.rhs);
}

// The `Tiny` ones give a matrix one thread, and need row-major stacks and `info`.
template <class T>
bool TryTinyQr(Context& context, const QrArgs<T>& args);
// The second works in device memory, which is slow unless the matrix is narrow.
template <class T>
bool TryQr(Context& context, const QrArgs<T>& args);
template <class T>
bool TryQrOfAnySize(Context& context, const QrArgs<T>& args);
template <class T>
bool TryReflect(Context& context, const ReflectArgs<T>& args);
// The `Tile` ones keep a matrix in a block's registers. The second screens nothing, conjugates
// nothing, and works in `out`, which must hold c or the identity already.
template <class T>
bool TryTileQr(Context& context, const QrArgs<T>& args);
template <class T>
bool TryTileReflect(Context& context, const ReflectArgs<T>& args);
// Whether both take the narrowest matrices of this height.
template <class T>
bool FitsTiles(const Context& context, int64_t rows);
// The `Patch` ones work on the tensor cores, and take only real types.
template <class T>
bool TryPatchQr(Context& context, const QrArgs<T>& args);
template <class T>
bool TryPatchLstsq(Context& context, const LstsqArgs<T>& args);
template <class T>
bool TryTinyLstsq(Context& context, const LstsqArgs<T>& args);
template <class T>
bool TryLstsq(Context& context, const LstsqArgs<T>& args);

}  // namespace linalgd::cuda
