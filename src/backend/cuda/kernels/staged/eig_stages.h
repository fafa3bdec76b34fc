// The stages of the nonsymmetric eigenproblem, and what they hand on in device memory.
#pragma once

#include <cstdint>

#include "backend/cuda/kernels/block/team/balance.cuh"
#include "backend/cuda/kernels/block/team/schur.cuh"
#include "backend/cuda/kernels/spectral.h"
#include "backend/cuda/kernels/staged/stages.h"

namespace linalgd::cuda {

// A reduction goes from the last column to the first, and LAPACK's from the first to the last,
// which suits the usual grading of a matrix. So the stacks that go through products have both their
// axes reversed.
template <class T>
struct EigWork {
  EigArgs<T> args;
  UpperReflectors<T> q;  // Reversed.
  Stack<T> h;            // Row-major.
  Stack<T> z;            // Reversed, and absent if vectors are not wanted.
  Stack<Loaded<Real<T>>> loaded;
  Stack<T> centers;  // What was taken from the diagonal, and so from each value.
  // The vectors of each matrix's Balance and Schur.
  Stack<int32_t> origin;
  Stack<int32_t> exponents;
  Stack<int32_t> closes;
  Stack<Complex<Real<T>>> values;
  Stack<T> diagonal;
  Stack<T> below;

  __device__ Balance BalanceOf(int64_t b) const { return {Own(origin, b), Own(exponents, b)}; }
  __device__ Schur<T> SchurOf(int64_t b) const {
    return {ViewOf(h, b),     z ? ViewOf(z, b).Reversed() : Mat<T>(),
            Own(closes, b),   Own(values, b),
            Own(diagonal, b), Own(below, b)};
  }

 private:
  template <class V>
  __device__ static Vec<V> Own(const Stack<V>& stack, int64_t b) {
    return {stack.Matrix(b), 1};
  }
};

template <class T>
class HessenbergReduction {
 public:
  static bool Fits(const Context& context, int64_t n);
  // Loads and balances A, which less its center is then Q H Q^H.
  static void Run(Context& context, const EigWork<T>& work);
};

template <class T>
class MultishiftIteration {
 public:
  static bool Fits(const Context& context);
  // Takes H to a Schur form, with Z, and stores the values and `info`.
  static void Run(Context& context, const EigWork<T>& work);
};

}  // namespace linalgd::cuda
