// A library's Hermitian eigensolver, guarded against what cuSOLVER 12.0 is known to get wrong.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "backend/routines/staging.h"

namespace linalgd::routines {

// Zeroes what lies off the diagonal and is so small that its square underflows. In a normalized
// matrix that changes nothing that matters, but it makes the library's vectors wrong.
template <class Device, class T>
void FlushDust(Device& device, Stack<T> a) {
  using R = Real<T>;
  const R dust = std::sqrt(std::numeric_limits<R>::min()) / kEpsilon<R>;
  device.ForEach(a.count, a.rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    if (i <= j) return;
    const T entry = a(b, i, j);
    const T kept = FromParts<T>(std::abs(Re(entry)) < dust ? 0 : Re(entry),
                                std::abs(Im(entry)) < dust ? 0 : Im(entry));
    if (kept != entry) a(b, i, j) = kept;
  });
}

// The places of the values, from the least to the greatest. It is a permutation even among NaNs.
template <class Device, class R>
Stack<int32_t> AscendingOrder(Device& device, Stack<R> w) {
  const Stack<int32_t> order = NewStack<int32_t>(device, w.count, w.rows);
  device.ForEach(w.count, w.rows, 1, [=] LINALGD_HD(int64_t b, int64_t i, int64_t) {
    const R* values = w.Matrix(b);
    const R own = std::fmin(values[i], std::numeric_limits<R>::infinity());
    int64_t before = 0;
    for (int64_t k = 0; k < w.rows; ++k) {
      const R other = std::fmin(values[k], std::numeric_limits<R>::infinity());
      before += other < own || (other == own && k < i) ? 1 : 0;
    }
    order(b, before) = static_cast<int32_t>(i);
  });
  return order;
}

// Column j of `to` becomes column order(j) of `from`.
template <class Device, class T>
void CopyColumns(Device& device, Stack<T> from, Stack<int32_t> order, Stack<T> to) {
  Copy(device, from.Cols(0, to.cols).Transposed(), to.Transposed(), {.rows_from = order});
}

// As Heevd, for a normalized `a`. Returns the order in which to take the values and their vectors.
// If there is a `subset`, that gets its vectors in order, and `a` is left in any state.
template <class Device, class T>
Stack<int32_t> Diagonalize(Device& device, Stack<T> a, Stack<Real<T>> w, bool vectors, Infos infos,
                           Subset<T> subset = {}) {
  if (!Device::kHasLapacksEigensolvers) FlushDust(device, a);
  if (subset.vectors && HeevdSubset(device, a, w, subset, infos)) return AscendingOrder(device, w);
  Heevd(device, a, w, vectors, infos);
  const Stack<int32_t> order = AscendingOrder(device, w);
  if (subset.vectors)
    CopyColumns(device, a, order.Rows(subset.first, subset.vectors.cols), subset.vectors);
  return order;
}

}  // namespace linalgd::routines
