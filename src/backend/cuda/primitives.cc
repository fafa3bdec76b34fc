#include "backend/cuda/primitives.h"

#include <algorithm>

#include "backend/cuda/blocked.h"
#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/geev_risks.h"
#include "backend/cuda/kernels/orthogonal.h"
#include "backend/cuda/kernels/products.h"
#include "backend/cuda/kernels/spectral.h"
#include "backend/cuda/libraries.h"

namespace linalgd::cuda {
namespace {

// Our panels give each matrix one block, so they need many matrices to beat a library call for
// each. These are the rows that a matrix may have for each matrix in the batch.
constexpr int64_t kLuRowsPerMatrix = 256;
constexpr int64_t kCholeskyRowsPerMatrix = 256;
constexpr int64_t kQrRowsPerMatrix = 256;

// Reflectors go one by one through up to this many entries. Beyond, blocks of them on matrix
// products are faster, unless there are only a few columns.
constexpr int64_t kMostReflectedEntries = int64_t{128} * 128;
constexpr int64_t kFewColumns = 8;

template <class T>
bool FillsTheDevice(const Stack<T>& a, int64_t rows_per_matrix) {
  return a.rows <= a.count * rows_per_matrix;
}

}  // namespace

template <class T>
void Primitives<T>::Trsm(Triangle triangle, Stack<T> a, Stack<T> b) {
  const SubstitutionJob<T> streamed{.upper = triangle.upper,
                                    .unit = triangle.unit,
                                    .trans = triangle.trans,
                                    .a = a,
                                    .rhs = b,
                                    .out = b};
  if (a.rows > kLargestSmallOrder && !triangle.right && TryStreamedSubstitution(context_, streamed))
    return;
  if (!TryTrsm<T>(context_, {triangle, a, b})) Cublas<T>(context_).Trsm(triangle, a, b);
}

template <class T>
void Primitives<T>::Gemm(Transpose trans_a, Transpose trans_b, T alpha, Stack<T> a, Stack<T> b,
                         T beta, Stack<T> c) {
  if (TryGemm<T>(context_, {trans_a, trans_b, alpha, a, b, beta, c})) return;
  Cublas<T>(context_).Gemm(trans_a, trans_b, alpha, a, b, beta, c);
}

template <class T>
bool Primitives<T>::Getrf(Stack<T> a, Stack<int32_t> pivots, Status status) {
  return TryLu<T>(
             context_,
             {.a = a, .out = a, .pivots = pivots, .info = status, .panel = {.is_panel = true}}) ||
         (FillsTheDevice(a, kLuRowsPerMatrix) && Blocked<T>(context_).Getrf(a, pivots, status)) ||
         Factorizations<T>(context_).Getrf(a, pivots, status);
}

template <class T>
void Primitives<T>::Potrf(Stack<T> a, Status status) {
  if (TryCholesky<T>(context_, {.a = a, .out = a, .info = status, .panel = {.is_panel = true}}))
    return;
  if (FillsTheDevice(a, kCholeskyRowsPerMatrix) && Blocked<T>(context_).Potrf(a, status)) return;
  Factorizations<T>(context_).Potrf(a, status);
}

template <class T>
bool Primitives<T>::Geqrf(Stack<T> a, Stack<T> tau) {
  const QrJob<T> job{.a = a, .h = a, .tau = tau};
  if (TryQr(context_, job)) return true;
  if (FillsTheDevice(a, kQrRowsPerMatrix))
    return a.cols <= kFewColumns && TryQrOfAnySize(context_, job);
  Factorizations<T>(context_).Geqrf(a, tau);
  return true;
}

template <class T>
bool Primitives<T>::Ormqr(Stack<T> h, Stack<T> tau, Apply apply, Stack<T> c) {
  const bool crowded = FillsTheDevice(c, kQrRowsPerMatrix);
  const bool small =
      c.rows * c.cols <= kMostReflectedEntries && (crowded || c.rows <= 2 * kQrRowsPerMatrix);
  const ReflectJob<T> job{.h = h,
                          .tau = tau,
                          .c = apply == Apply::kQToIdentity ? Stack<T>() : c,
                          .out = c,
                          .adjoint = apply == Apply::kAdjoint};
  if ((small || (crowded && c.cols <= kFewColumns)) && TryReflect(context_, job)) return true;
  return !crowded && Factorizations<T>(context_).Ormqr(h, tau, apply, c);
}

template <class T>
void Primitives<T>::Heevd(Stack<T> a, Stack<Real<T>> w, bool vectors, Status status) {
  const EighJob<T> job{.a = a,
                       .values = w,
                       .vectors = vectors ? a : Stack<T>(),
                       .info = status,
                       .patience = context_.patience()};
  if (context_.sturdy || !TryEigh(context_, job))
    Eigensolvers<T>(context_).Heevd(a, w, vectors, status);
}

template <class T>
void Primitives<T>::Geev(Stack<T> a, Stack<T> w, Stack<T> v, Status status) {
  std::vector<bool> skipped;
  for (const GeevRisk risk : GeevRisks<T>::Find(context_, a))
    skipped.push_back(risk == GeevRisk::kFault);
  Eigensolvers<T>(context_).Geev(a, w, v, status, skipped);
  for (int64_t b = 0; b < a.count; ++b) {
    if (skipped[b]) context_.Upload(status.Matrix(b), &kInfoDoubtful, sizeof(int32_t));
  }
}

template <class T>
bool Primitives<T>::Gesvd(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Status status) {
  if (context_.sturdy) {
    Eigensolvers<T>(context_).Gesvd(a, s, u, vh, status);
    return true;
  }
  return TrySvd<T>(context_, {a, u, s, vh, status, context_.patience()});
}

LINALGD_INSTANTIATE(Primitives);

}  // namespace linalgd::cuda
