#include <algorithm>

#include "backend/cuda/kernels/device.cuh"
#include "backend/cuda/kernels/unblocked.h"
#include "backend/routines/recursive_lu.h"

namespace linalgd::cuda {
namespace {

using routines::Candidate;
using routines::Larger;
using routines::Plus;

constexpr int kMostWarps = 16;

// Every thread of the block gets the result.
template <class V, class Join>
__device__ V JoinBlock(V value, Join join) {
  __shared__ V partial[kMostWarps];
  value = JoinWarp(value, join);
  if (threadIdx.x % kWarp == 0) partial[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = partial[0];
  for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) value = join(value, partial[warp]);
  __syncthreads();
  return value;
}

// Calls visit(column) for the columns after k, a warp to each.
template <class T, class Visit>
__device__ void ForLaterColumns(const Stack<T>& a, int64_t k, Visit visit) {
  for (int64_t j = k + 1 + threadIdx.x / kWarp; j < a.cols; j += blockDim.x / kWarp) {
    visit(&a(blockIdx.x, 0, j));
  }
  __syncthreads();
}

template <class T>
__global__ void __launch_bounds__(kMostWarps* kWarp)
    GetrfKernel(Stack<T> a, Stack<int32_t> pivots, Status status) {
  const int64_t b = blockIdx.x;
  const int lane = threadIdx.x % kWarp;
  for (int64_t k = 0; k < pivots.rows; ++k) {
    T* l = &a(b, 0, k);
    Candidate best{-1, k};
    for (int64_t i = k + threadIdx.x; i < a.rows; i += blockDim.x) {
      best = Larger()(best, Candidate{Abs1(l[i]), i});
    }
    best = JoinBlock(best, Larger());
    if (threadIdx.x == 0) {
      pivots(b, k) = static_cast<int32_t>(best.row + 1);
      if (best.magnitude == 0 && status(b) == 0) status(b) = static_cast<int32_t>(k + 1);
    }
    if (best.magnitude == 0) continue;

    for (int64_t j = threadIdx.x; j < a.cols; j += blockDim.x) {
      const T own = a(b, k, j);
      a(b, k, j) = a(b, best.row, j);
      a(b, best.row, j) = own;
    }
    __syncthreads();
    for (int64_t i = k + 1 + threadIdx.x; i < a.rows; i += blockDim.x) l[i] = l[i] / l[k];
    __syncthreads();
    ForLaterColumns(a, k, [&](T* column) {
      const T top = column[k];
      for (int64_t i = k + 1 + lane; i < a.rows; i += kWarp) {
        column[i] = MinusProduct(column[i], l[i], top);
      }
    });
  }
}

// Turns x into beta and a reflector, and returns tau, as LAPACK's larfg. The arithmetic is done
// on x scaled to a size near 1, so a column of any size gets a reflector that is orthogonal.
template <class T>
__device__ T MakeReflector(T* x, int64_t length) {
  using R = Real<T>;
  const T head = x[0];
  R largest = 0;
  for (int64_t i = 1 + threadIdx.x; i < length; i += blockDim.x) {
    largest = std::fmax(largest, LargerPart(x[i]));
  }
  largest = JoinBlock(largest, Larger());
  if (largest == 0 && Im(head) == 0) return T(0);

  int exponent = 0;
  std::frexp(std::fmax(largest, LargerPart(head)), &exponent);
  double square = 0;
  for (int64_t i = threadIdx.x; i < length; i += blockDim.x) {
    square += SquaredAbs(Ldexp(x[i], -exponent));
  }
  const T alpha = Ldexp(head, -exponent);
  const R beta = -std::copysign(static_cast<R>(std::sqrt(JoinBlock(square, Plus()))), Re(alpha));
  for (int64_t i = threadIdx.x; i < length; i += blockDim.x) {
    x[i] = i == 0 ? T(Ldexp(beta, exponent)) : Ldexp(x[i], -exponent) / (alpha - T(beta));
  }
  __syncthreads();
  return (T(beta) - alpha) / beta;
}

template <class T>
__global__ void __launch_bounds__(kMostWarps* kWarp) GeqrfKernel(Stack<T> a, Stack<T> taus) {
  const int lane = threadIdx.x % kWarp;
  for (int64_t k = 0; k < taus.rows; ++k) {
    T* v = &a(blockIdx.x, 0, k);
    const T tau = MakeReflector(v + k, a.rows - k);
    if (threadIdx.x == 0) taus(blockIdx.x, k) = tau;
    ForLaterColumns(a, k, [&](T* column) {
      T overlap = 0;
      for (int64_t i = k + lane; i < a.rows; i += kWarp) {
        overlap = MinusProduct(overlap, i == k ? T(-1) : -Conj(v[i]), column[i]);
      }
      const T factor = Conj(tau) * JoinWarp(overlap, Plus());
      for (int64_t i = k + lane; i < a.rows; i += kWarp) {
        column[i] = MinusProduct(column[i], i == k ? T(1) : v[i], factor);
      }
    });
  }
}

// About a warp for each 256 entries.
template <class T>
int ThreadsFor(const Stack<T>& a) {
  return kWarp * static_cast<int>(std::clamp<int64_t>(a.rows * a.cols / 256, 1, kMostWarps));
}

}  // namespace

template <class T>
void Unblocked<T>::Getrf(Context& context, Stack<T> a, Stack<int32_t> pivots, Status status) {
  GetrfKernel<<<Narrow(a.count), ThreadsFor(a), 0, context.stream()>>>(a, pivots, status);
  CheckLaunch();
}

template <class T>
void Unblocked<T>::Geqrf(Context& context, Stack<T> a, Stack<T> tau) {
  GeqrfKernel<<<Narrow(a.count), ThreadsFor(a), 0, context.stream()>>>(a, tau);
  CheckLaunch();
}

LINALGD_INSTANTIATE(Unblocked);

}  // namespace linalgd::cuda
