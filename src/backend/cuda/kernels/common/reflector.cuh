// Householder reflectors H = I - tau v v^H, as LAPACK has them: v starts with 1, and H^H takes a
// vector to a real multiple, beta, of the first unit vector.
#pragma once

#include <cmath>
#include <limits>

#include "backend/cuda/kernels/common/exponents.cuh"

namespace linalgd::cuda {

template <class T>
struct Reflector {
  T tau;
  Real<T> beta;
  T scale;  // Turns the vector's tail into v's.
};

// Whether a sum of squares has lost nothing that matters to underflow or overflow.
template <class R>
__device__ bool IsSafeSquare(R square) {
  constexpr R kLeast = std::numeric_limits<R>::min() / kEpsilon<R> / kEpsilon<R>;
  return square > kLeast && square < 1 / kLeast;
}

template <class T>
__device__ Reflector<T> ReflectorFor(T head, Real<T> tail_square) {
  if (tail_square == 0 && Im(head) == 0) return {T(0), Re(head), T(0)};
  const Real<T> beta = -std::copysign(std::sqrt(Square(head) + tail_square), Re(head));
  const T gap = head - T(beta);
  if constexpr (kIsComplex<T>) {
    return {-gap / beta, beta, Conj(gap) * (1 / Square(gap))};
  } else {
    return {-gap / beta, beta, 1 / gap};
  }
}

// For a vector of any magnitude in one thread's registers: x(first) to x(N - 1), of which all but
// the first become v's.
template <class T, int N, class Entry>
__device__ Reflector<T> MakeReflectorOf(int first, Entry x) {
  const auto tail_square = [&] {
    Real<T> sum = 0;
#pragma unroll
    for (int i = first + 1; i < N; ++i) sum += Square(x(i));
    return sum;
  };
  Real<T> tail = tail_square();
  int exponent = 0;
  if (!IsSafeSquare(Square(x(first)) + tail)) {
    Real<T> largest = 0;
#pragma unroll
    for (int i = first; i < N; ++i) largest = std::fmax(largest, LargerPart(x(i)));
    exponent = -ExponentOf(largest);
    // The whole power of two may be out of range.
    const Real<T> half = std::ldexp(Real<T>(1), exponent / 2);
    const Real<T> rest = std::ldexp(Real<T>(1), exponent - (exponent / 2));
#pragma unroll
    for (int i = first; i < N; ++i) x(i) = x(i) * half * rest;
    tail = tail_square();
  }
  Reflector<T> reflector = ReflectorFor(x(first), tail);
  reflector.beta = Unscaled(reflector.beta, exponent);
#pragma unroll
  for (int i = first + 1; i < N; ++i) x(i) = x(i) * reflector.scale;
  return reflector;
}

}  // namespace linalgd::cuda
