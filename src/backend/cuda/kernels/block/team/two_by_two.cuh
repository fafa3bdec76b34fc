// The 2 x 2 problems of the nonsymmetric eigenproblem, for one thread.
#pragma once

#include <cmath>

#include "backend/cuda/kernels/block/team/views.cuh"
#include "backend/cuda/kernels/common/reciprocal.cuh"

namespace linalgd::cuda {

// The root with a real part that is not negative. A real `x` has an exactly real or imaginary one.
template <class T>
__device__ Complex<Real<T>> SquareRoot(T x) {
  using R = Real<T>;
  const R larger = std::sqrt((Abs(x) + std::abs(Re(x))) / 2);
  const R smaller = kIsComplex<T> && larger > 0 ? std::abs(Im(x)) / (2 * larger) : 0;
  if (Re(x) >= 0) return {larger, std::copysign(smaller, Im(x))};
  return {smaller, std::copysign(larger, Im(x))};
}

// The eigenvalues of [a b; c d], with c a normal number.
template <class T>
struct BlockSpectrum {
  using C = Complex<Real<T>>;

  __device__ explicit BlockSpectrum(const Mat<T>& block) {
    const T d = block(1, 1);
    const T half_gap = (block(0, 0) - d) * Real<T>(0.5);
    const Real<T> scale = Abs1(half_gap) + Abs1(block(0, 1)) + Abs1(block(1, 0));
    const Real<T> inverse = QuickReciprocal(scale);
    const T p = half_gap * inverse;
    const T product = (block(0, 1) * inverse) * (block(1, 0) * inverse);
    const C root = SquareRoot((p * p) + product);
    const bool along = (Re(p) * root.re) + (Im(p) * root.im) >= 0;
    const C larger = along ? C(p) + root : C(p) - root;  // With no cancellation.
    offset = larger * scale;
    far = C(d) + offset;
    is_pair = !kIsComplex<T> && root.im != 0;
    if (is_pair) {
      near = Conj(far);
    } else {
      const T divisor = Convert<T>(larger);
      near = divisor == T(0) ? d : d - (product / divisor * scale);
    }
  }

  C far;  // From d. Of a conjugate pair, the one with the positive imaginary part.
  C near;
  C offset;  // far - d. The eigenvector of `far` is (offset, c).
  bool is_pair;
};

// 1 / x, or 1 / least if x is smaller. No square of a balanced matrix's gaps leaves the range.
template <class C>
__device__ C InverseOfPivot(C x, Real<C> least) {
  if (Abs1(x) < least) x = least;
  return Conj(x) * QuickReciprocal(Square(x));
}

// Solves [a b; c d] x = y in place, with complete pivoting, and no pivot smaller than `least`.
template <class C>
__device__ void SolveBlock(C a, C b, C c, C d, Real<C> least, C& first, C& second) {
  if (std::fmax(Abs1(c), Abs1(d)) > std::fmax(Abs1(a), Abs1(b))) {
    Swap(a, c);
    Swap(b, d);
    Swap(first, second);
  }
  const bool crossed = Abs1(b) > Abs1(a);
  if (crossed) {
    Swap(a, b);
    Swap(c, d);
  }
  const C inverse = InverseOfPivot(a, least);
  const C factor = c * inverse;
  const C pivot = MinusProduct(d, factor, b);
  second = MinusProduct(second, factor, first) * InverseOfPivot(pivot, least);
  first = MinusProduct(first, b, second) * inverse;
  if (crossed) Swap(first, second);
}

}  // namespace linalgd::cuda
