#pragma once

#include <cmath>
#include <limits>

#include "backend/cuda/kernels/block/team/team.cuh"
#include "backend/cuda/kernels/common/inverse_root.cuh"

namespace linalgd::cuda {

// Takes (x, y) to (c x + s y, c y - s x).
template <class R>
struct alignas(2 * sizeof(R)) Rotation {
  R c;
  R s;
};

// In a matrix whose largest entry is near 1, entries below this count as zero. The product of two
// larger ones does not underflow.
template <class R>
inline constexpr R kFloor = R(sizeof(R) == sizeof(float) ? 0x1p-50 : 0x1p-450);

// The rotation that takes (f, g), neither much above 1, to (length, 0). Where both are below the
// floor it is the identity, and g is lost. Each of a chase's rotations waits for the one before, so
// this has no branch.
template <class R>
__device__ Rotation<R> MakeRotation(R f, R g, R& length) {
  const R square = (f * f) + (g * g);
  const bool lost = square < std::numeric_limits<R>::min() / kEpsilon<R>;
  const R inverse = InverseRoot(square);
  length = lost ? f : square * inverse;
  return {lost ? 1 : f * inverse, lost ? 0 : g * inverse};
}

// The same for f and g however small.
template <class R>
__device__ Rotation<R> MakeRotationWithCare(R f, R g, R& length) {
  const R size = std::fmax(std::abs(f) + std::abs(g), std::numeric_limits<R>::min());
  const Rotation<R> rotation = MakeRotation(f / size, g / size, length);
  length *= size;
  return rotation;
}

// Applies rotation k to entries k and k + 1 of a row, for k < count.
template <class T>
__device__ void RotateAlong(Vec<T> row, Vec<Rotation<Real<T>>> rotations, int count) {
  T* place = &row.Next();
  T x = *place;
  InBatchesOf<4>(count, [&](auto size) {
    T* places[size.value];
    T next[size.value];
    Rotation<Real<T>> by[size.value];
#pragma unroll
    for (int k = 0; k < size; ++k) {
      places[k] = &row.Next();
      next[k] = *places[k];
      by[k] = rotations.Next();
    }
#pragma unroll
    for (int k = 0; k < size; ++k) {
      *place = (next[k] * by[k].s) + (x * by[k].c);
      x = (next[k] * by[k].c) - (x * by[k].s);
      place = places[k];
    }
  });
  *place = x;
}

}  // namespace linalgd::cuda
