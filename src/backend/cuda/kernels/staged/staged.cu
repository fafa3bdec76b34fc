// Runs the stages of stages.h one after another.
#include <utility>

#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/cuda/kernels/staged.h"
#include "backend/cuda/kernels/staged/stages.h"
#include "backend/routines/diagonalize.h"

namespace linalgd::cuda {
namespace {

using routines::NewStack;

template <class T>
bool FitsStages(const Context& context, int64_t n) {
  return Reduction<T>::Fits(context, n) && DivideAndConquer<Real<T>>::Fits(context, n);
}

template <class T>
Diagonals<Real<T>> NewBand(Device& device, const Stack<T>& a) {
  return {NewStack<Real<T>>(device, a.count, a.rows), NewStack<Real<T>>(device, a.count, a.rows)};
}

constexpr int kWidenedColumns = 8;

// A warp takes some columns.
template <class From, class T>
__global__ void WidenKernel(const Stack<From> from, const Stack<int32_t> order, const Stack<T> to,
                            int runs) {
  const int64_t warp = ThreadNumber() / kWarp;
  const int64_t b = warp / runs;
  if (b >= to.count) return;
  const int left = static_cast<int>(warp - (b * runs)) * kWidenedColumns;
  const From* columns[kWidenedColumns];
#pragma unroll
  for (int k = 0; k < kWidenedColumns; ++k) {
    const int j = left + k;
    columns[k] = j < min(from.cols, to.cols) ? &from(b, 0, order ? order(b, j) : j) : nullptr;
  }
  for (int i = static_cast<int>(threadIdx.x % kWarp); i < to.rows; i += kWarp) {
    From entries[kWidenedColumns];
#pragma unroll
    for (int k = 0; k < kWidenedColumns; ++k) {
      entries[k] = columns[k] != nullptr && i < from.rows ? columns[k][i] : From(0);
    }
    T* const row = &to(b, i, left);
#pragma unroll
    for (int k = 0; k < kWidenedColumns; ++k) {
      if (left + k < to.cols) row[k * to.col_step] = entries[k];
    }
  }
}

// Fills `to` with `from` and then zeros. With an `order`, that lists the columns to take.
template <class From, class T>
void Widen(Context& context, Stack<From> from, Stack<int32_t> order, Stack<T> to) {
  const int runs = Narrow(CeilDiv(to.cols, kWidenedColumns));
  Launch(context, WidenKernel<From, T>, {CeilDiv(to.count * runs * kWarp, kBlock), kBlock}, from,
         order, to, runs);
}

// Sets `s` to the values from the greatest down, and returns their places.
template <class R>
Stack<int32_t> SortDescending(Device& device, Stack<R> values, Stack<R> s) {
  device.ForEach(s.count, s.rows, 1,
                 [=] __device__(int64_t b, int64_t k, int64_t) { s(b, k) = -values(b, k); });
  const Stack<int32_t> order = routines::AscendingOrder(device, s);
  device.ForEach(s.count, s.rows, 1, [=] __device__(int64_t b, int64_t k, int64_t) {
    s(b, k) = std::abs(values(b, order(b, k)));
  });
  return order;
}

// The eigenvectors are Q z.
template <class T>
struct BandVectors {
  UpperReflectors<T> q;
  Stack<Real<T>> z;  // Of a real matrix, they take its place.
};

template <class T>
BandVectors<T> DiagonalizeBand(Context& context, Stack<T> a, Stack<Real<T>> w, bool vectors,
                               Infos infos) {
  using R = Real<T>;
  Device device(context);
  const UpperReflectors<T> q = NewReflectors<T>(context, a.count, a.rows);
  const Diagonals<R> band = NewBand(device, a);
  constexpr int64_t kHeld = InRegisters<T>::kLargestOrder;
  if (a.rows > kHeld) {
    Widen(context, a, {}, q.v);
    Reduction<T>::Tridiagonalize(context, q, band);
  }
  InRegisters<T>::Tridiagonalize(context, a.rows > kHeld ? q.v.Block(0, 0, kHeld, kHeld) : a, q,
                                 band);
  Stack<R> z;
  if constexpr (kIsComplex<T>) {
    if (vectors) z = NewStack<R>(device, a.count, a.rows, a.cols);
  } else {
    if (vectors) z = a;
  }
  DivideAndConquer<R>::Tridiagonal(context, band, w, z, infos);
  return {q, z};
}

}  // namespace

template <class T>
bool Staged<T>::Heevd(Stack<T> a, Stack<Real<T>> w, bool vectors, Infos infos) {
  if (!FitsStages<T>(context_, a.rows)) return false;
  const auto [q, z] = DiagonalizeBand(context_, a, w, vectors, infos);
  if (!vectors) return true;
  if constexpr (kIsComplex<T>) Widen(context_, z, {}, a);
  BackTransformation<T>::Run(context_, q, a);
  return true;
}

template <class T>
bool Staged<T>::HeevdSubset(Stack<T> a, Stack<Real<T>> w, Subset<T> subset, Infos infos) {
  if (!FitsStages<T>(context_, a.rows)) return false;
  Device device(context_);
  const auto [q, z] = DiagonalizeBand(context_, a, w, true, infos);
  const Stack<int32_t> order = routines::AscendingOrder(device, w);
  Widen(context_, z, order.Rows(subset.first, subset.vectors.cols), subset.vectors);
  BackTransformation<T>::Run(context_, q, subset.vectors);
  return true;
}

template <class T>
bool Staged<T>::Gesvd(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Infos infos) {
  using R = Real<T>;
  if (!FitsStages<T>(context_, a.rows)) return false;
  Device device(context_);
  UpperReflectors<T> q = NewReflectors<T>(context_, a.count, a.rows);
  const UpperReflectors<T> p = NewReflectors<T>(context_, a.count, a.rows);
  const Diagonals<R> band = NewBand(device, a);
  constexpr int64_t kHeld = InRegisters<T>::kLargestOrder;
  // A matrix that needs no padding is reduced where it is, and V takes the room of its copy.
  Stack<T> v = a;
  if (q.v.col_step == a.col_step && q.v.rows == a.rows && q.v.matrix_step == a.matrix_step) {
    std::swap(q.v, v);
  } else if (a.rows > kHeld) {
    Widen(context_, a, {}, q.v);
  }
  if (a.rows > kHeld) Reduction<T>::Bidiagonalize(context_, q, p, band);
  InRegisters<T>::Bidiagonalize(context_, a.rows > kHeld ? q.v.Block(0, 0, kHeld, kHeld) : a, q, p,
                                band);
  // The band is transposed, so its right vectors give U.
  const Stack<R> values = NewStack<R>(device, a.count, a.rows);
  const Stack<R> of_v = u ? NewStack<R>(device, a.count, a.rows, a.rows) : Stack<R>();
  const Stack<R> of_u = u ? NewStack<R>(device, a.count, a.rows, a.rows) : Stack<R>();
  DivideAndConquer<R>::Bidiagonal(context_, band, values, of_v, of_u, infos);
  const Stack<int32_t> order = SortDescending(device, values, s);
  if (!u) return true;
  Widen(context_, of_u, order, u);
  BackTransformation<T>::Run(context_, q, u);
  v = v.Cols(0, vh.rows);
  Widen(context_, of_v, order, v);
  BackTransformation<T>::Run(context_, p, v);
  routines::Copy(device, v, vh, {.trans = Transpose::kConjugate});
  return true;
}

LINALGD_INSTANTIATE(Staged);

}  // namespace linalgd::cuda
