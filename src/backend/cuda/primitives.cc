#include "backend/cuda/primitives.h"

#include <algorithm>
#include <utility>

#include "backend/cuda/blocked.h"
#include "backend/cuda/kernels/condition.h"
#include "backend/cuda/kernels/copies.h"
#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/geev_risks.h"
#include "backend/cuda/kernels/orthogonal.h"
#include "backend/cuda/kernels/panels.h"
#include "backend/cuda/kernels/pivoted.h"
#include "backend/cuda/kernels/products.h"
#include "backend/cuda/kernels/spectral.h"
#include "backend/cuda/kernels/staged.h"
#include "backend/cuda/libraries.h"

namespace linalgd::cuda {
namespace {

// Our panels give each matrix one block, so they need many matrices to beat a library call for
// each. These are the rows that a matrix may have for each matrix in the batch.
constexpr int64_t kRowsPerMatrix = 256;
// While a panel fits a block's registers, a few matrices are enough.
constexpr int64_t kMostRowsOfOne = 512;
constexpr int64_t kMostRowsOfTwo = 2048;
template <class T>
constexpr int64_t kMostRowsOfFour = sizeof(T) < 16 ? 4096 : kMostRowsOfTwo;
// A few large triangles fill the device one at a time. These are the orders for each further one.
constexpr int64_t kTrsmOrderPerMatrix = 1024;
constexpr int64_t kTrsvOrderPerMatrix = 256;
constexpr int64_t kLargestLoneSweep = 64;

// Beyond these, panels are faster than our kernels that work in shared memory alone.
constexpr int64_t kMostRowsInOneLu = 128;
constexpr int64_t kMostRowsInOneQr = 128;

// In a pivoted QR, one block goes over a matrix at each step. The routine spreads that over the
// device, at the price of eight launches, and so is faster for a few large matrices.
constexpr int64_t kMostEntriesOfLonePivotedQr = int64_t{256} * 256;
constexpr int64_t kPivotedQrEntriesPerMatrix = int64_t{128} * 128;

// Reflectors go one by one through up to this many entries. Beyond, blocks of them on matrix
// products are faster, unless there are only a few columns or a few reflectors.
constexpr int64_t kMostReflectedEntries = int64_t{128} * 128;
constexpr int64_t kFewColumns = 8;
constexpr int64_t kFewReflectors = 64;

template <class T>
bool FillsTheDevice(const Stack<T>& a) {
  const int64_t of_few =
      a.count >= 4 ? kMostRowsOfFour<T> : (a.count > 1 ? kMostRowsOfTwo : kMostRowsOfOne);
  return a.rows <= std::max(a.count * kRowsPerMatrix, of_few);
}

// Whether the libraries can take the stack as it is.
template <class T>
bool LiesByColumns(const Stack<T>& a) {
  return a.row_step == 1 && a.col_step >= a.rows;
}

template <class T>
bool SuitsCublasTrsm(const Stack<T>& a, const Stack<T>& b) {
  const int64_t each = b.cols == 1 ? kTrsvOrderPerMatrix : kTrsmOrderPerMatrix;
  return a.rows > std::max(kLargestLoneSweep, (b.count - 1) * each) && a.map.table == nullptr &&
         b.map.table == nullptr && LiesByColumns(a) && LiesByColumns(b);
}

// An operand of a product.
template <class T>
struct Factor {
  Stack<T> stack;
  Transpose trans;

  Factor Transposed() const { return {stack.Transposed(), trans}; }
  // cuBLAS has no conjugate that is not transposed.
  bool SuitsCublas() const { return LiesByColumns(stack) || trans != Transpose::kConjugate; }
  Factor ByColumns() const {
    if (LiesByColumns(stack)) return *this;
    return {stack.Transposed(), trans == Transpose::kNo ? Transpose::kYes : Transpose::kNo};
  }
};

// A reduction's time goes with the bytes that it reads. Ours beat cuSOLVER on a lone matrix of up
// to so many MiB, and on so many more for each further one.
struct Reach {
  int64_t lone;
  int64_t further;
};
// Elsewhere a matrix has one block, and on Hopper a cluster.
struct Reaches {
  Reach elsewhere;
  Reach on_hopper;
};
constexpr Reaches kEighReaches{{2, 4}, {4, 14}};
constexpr Reaches kSvdReaches{{4, 8}, {8, 16}};

template <class T>
bool SuitsStages(const Context& context, const Stack<T>& a, const Reaches& reaches) {
  const Reach reach = context.is_hopper() ? reaches.on_hopper : reaches.elsewhere;
  const int64_t most_mib = reach.lone + ((a.count - 1) * reach.further);
  return a.rows * a.cols * int64_t{sizeof(T)} <= most_mib << 20;
}

}  // namespace

template <class T>
bool Primitives<T>::FactorsByRows(Stack<T> a) const {
  return std::min(a.rows, a.cols) > kLargestSmallOrder && FillsTheDevice(a) && HasShortSteps(a) &&
         Blocked<T>(context_).LuWidth(a.rows) > 0 && FitsTiles<T>(context_, a.rows);
}

template <class T>
bool Primitives<T>::PrefersPanelsForLu(Stack<T> a) const {
  return a.rows > kMostRowsInOneLu && FactorsByRows(a);
}

template <class T>
bool Primitives<T>::Copy(Stack<T> from, Stack<T> to, Pattern pattern, Stack<int32_t> rows_from,
                         Infos screen) {
  return TryCopy<T>(context_, {from, to, pattern, rows_from, screen});
}

template <class T>
void Primitives<T>::Trsm(Triangle triangle, Stack<T> a, Stack<T> b) {
  const SubstitutionArgs<T> streamed{.upper = triangle.upper,
                                     .unit = triangle.unit,
                                     .trans = triangle.trans,
                                     .a = a,
                                     .rhs = b,
                                     .out = b};
  if (a.rows > kLargestSmallOrder && !triangle.right &&
      (TryChainedSubstitution(context_, streamed) || TryStreamedSubstitution(context_, streamed)))
    return;
  if (TryTrsm<T>(context_, {triangle, a, b})) return;
  if (SuitsCublasTrsm(a, b)) return Cublas<T>(context_).Trsm(triangle, a, b);
  Blocked<T>(context_).Trsm(triangle, a, b);
}

template <class T>
bool Primitives<T>::TrsmOfIdentity(Triangle triangle, Stack<T> a, Stack<T> b) {
  if (a.rows <= kLargestSmallOrder || SuitsCublasTrsm(a, b)) return false;
  Blocked<T>(context_).Trsm(triangle, a, b, true);
  return true;
}

template <class T>
void Primitives<T>::Gemm(Transpose trans_a, Transpose trans_b, T alpha, Stack<T> a, Stack<T> b,
                         T beta, Stack<T> c) {
  Factor<T> left{a, trans_a};
  Factor<T> right{b, trans_b};
  if (!LiesByColumns(c) || !left.SuitsCublas() || !right.SuitsCublas()) {
    // (a b)^T = b^T a^T.
    left = std::exchange(right, left.Transposed()).Transposed();
    c = c.Transposed();
  }
  if (!LiesByColumns(c) || !left.SuitsCublas() || !right.SuitsCublas())
    throw BackendError(Trouble::kBadCall, "a conjugated factor lies across its product");
  left = left.ByColumns();
  right = right.ByColumns();
  if (TryGemm<T>(context_, {left.trans, right.trans, alpha, left.stack, right.stack, beta, c}))
    return;
  Cublas<T>(context_).Gemm(left.trans, right.trans, alpha, left.stack, right.stack, beta, c);
}

template <class T>
bool Primitives<T>::Getrf(Stack<T> a, Stack<int32_t> pivots, Infos infos) {
  const LuArgs<T> args{.a = a, .out = a, .pivots = pivots, .info = infos, .panel = {true}};
  if (PrefersPanelsForLu(a) ? TryStripLu(context_, args) : TryLu(context_, args)) return true;
  Blocked<T> blocked(context_);
  if (!FillsTheDevice(a) || !HasShortSteps(a) || blocked.LuWidth(a.rows) == 0)
    return Factorizations<T>(context_).Getrf(a, pivots, infos);
  blocked.Getrf(a, pivots, infos);
  return true;
}

template <class T>
void Primitives<T>::Potrf(Stack<T> a, Infos infos) {
  if (TryCholesky<T>(context_, {.a = a, .out = a, .info = infos, .panel = {true}})) return;
  if (FillsTheDevice(a) && HasShortSteps(a)) return Blocked<T>(context_).Potrf(a, infos);
  Factorizations<T>(context_).Potrf(a, infos);
}

template <class T>
bool Primitives<T>::Gecon(Stack<T> a, Stack<T> lu, Stack<Real<T>> rcond) {
  return TryEstimate<T>(context_, {.a = a, .lu = lu, .rcond = rcond});
}

// cuSOLVER's takes one matrix at a time, and no Hermitian one.
template <class T>
void Primitives<T>::Sytrf(Stack<T> a, bool symmetric, Stack<int32_t> pivots, Infos infos) {
  Blocked<T>(context_).Sytrf(a, symmetric, pivots, infos);
}

template <class T>
bool Primitives<T>::Geqp3(Stack<T> a, Stack<T> tau, Stack<int32_t> order) {
  return a.rows * a.cols <= kMostEntriesOfLonePivotedQr + (a.count * kPivotedQrEntriesPerMatrix) &&
         TryPivotedQr<T>(context_, {a, tau, order});
}

template <class T>
bool Primitives<T>::Geqrf(Stack<T> a, Stack<T> tau) {
  const QrArgs<T> args{.a = a, .h = a, .tau = tau};
  if (TryPatchQr(context_, args) || TryTileQr(context_, args)) return true;
  // Narrower halves will fit the tiles.
  if (a.rows > kMostRowsInOneQr && FillsTheDevice(a) && FitsTiles<T>(context_, a.rows) &&
      HasShortSteps(a))
    return false;
  if (TryQr(context_, args)) return true;
  if (!LiesByColumns(a)) return false;
  if (FillsTheDevice(a)) return a.cols <= kFewColumns && TryQrOfAnySize(context_, args);
  Factorizations<T>(context_).Geqrf(a, tau);
  return true;
}

template <class T>
bool Primitives<T>::Ormqr(Stack<T> h, Stack<T> tau, Apply apply, Stack<T> c) {
  const bool crowded = FillsTheDevice(c);
  const bool small = crowded && c.rows * c.cols <= kMostReflectedEntries;
  const bool narrow = crowded && c.cols <= kFewColumns;
  const ReflectArgs<T> args{.h = h,
                            .tau = tau,
                            .c = apply == Apply::kQToIdentity ? Stack<T>() : c,
                            .out = c,
                            .adjoint = apply == Apply::kAdjoint};
  if ((small || narrow || (crowded && tau.rows <= kFewReflectors)) &&
      TryTileReflect(context_, args))
    return true;
  if ((small || narrow) && TryReflect(context_, args)) return true;
  return !crowded && LiesByColumns(h) && LiesByColumns(c) &&
         Factorizations<T>(context_).Ormqr(h, tau, apply, c);
}

template <class T>
void Primitives<T>::Heevd(Stack<T> a, Stack<Real<T>> w, bool vectors, Infos infos) {
  const EighArgs<T> args{.a = a,
                         .values = w,
                         .vectors = vectors ? a : Stack<T>(),
                         .info = infos,
                         .sweep_limit = context_.sweep_limit()};
  const bool solved =
      !context_.fallback &&
      (TryEigh(context_, args) ||
       (SuitsStages(context_, a, kEighReaches) && Staged<T>(context_).Heevd(a, w, vectors, infos)));
  if (!solved) Eigensolvers<T>(context_).Heevd(a, w, vectors, infos);
}

template <class T>
bool Primitives<T>::HeevdSubset(Stack<T> a, Stack<Real<T>> w, Subset<T> subset, Infos infos) {
  return !context_.fallback && a.rows >= kFirstStagedOrder &&
         SuitsStages(context_, a, kEighReaches) &&
         Staged<T>(context_).HeevdSubset(a, w, subset, infos);
}

template <class T>
void Primitives<T>::Geev(Stack<T> a, Stack<T> w, Stack<T> v, Infos infos) {
  const std::vector<bool> skipped = GeevRisks<T>::Find(context_, a);
  Eigensolvers<T>(context_).Geev(a, w, v, infos, skipped);
  for (int64_t b = 0; b < a.count; ++b) {
    if (skipped[b]) context_.Upload(infos.Matrix(b), &kInfoDoubtful, sizeof(int32_t));
  }
}

template <class T>
bool Primitives<T>::Gesvd(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Infos infos) {
  if (context_.fallback) {
    Eigensolvers<T>(context_).Gesvd(a, s, u, vh, infos);
    return true;
  }
  return TrySvd<T>(context_, {a, u, s, vh, infos, context_.sweep_limit()}) ||
         (SuitsStages(context_, a, kSvdReaches) && Staged<T>(context_).Gesvd(a, s, u, vh, infos));
}

template <class T>
bool Primitives<T>::GesvdSubset(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh,
                                Infos infos) {
  return !context_.fallback && a.rows >= kFirstStagedOrder &&
         SuitsStages(context_, a, kSvdReaches) && Staged<T>(context_).Gesvd(a, s, u, vh, infos);
}

LINALGD_INSTANTIATE(Primitives);

}  // namespace linalgd::cuda
