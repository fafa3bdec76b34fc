// Applies a reduction's reflectors a block at a time, on batched products. The adjoint of a block
// is I - V S V^H for an upper triangle S, so the block takes C to C - (V S^H) (V^H C).
#include <algorithm>
#include <bit>

#include "backend/cuda/kernels/staged/sweep.cuh"
#include "backend/cuda/primitives.h"
#include "core/shape.h"

namespace linalgd::cuda {
namespace {

// Overwrites each V^H V with its S. A thread makes a row, from the columns of V^H V above the
// diagonal, and keeps it in its own column below the diagonal.
template <class T>
__global__ void BlockFactorKernel(const Stack<T> grams, const Stack<T> tau) {
  const int width = static_cast<int>(grams.rows);
  const int stride = width | 1;
  const int i = static_cast<int>(threadIdx.x);
  T* const square = reinterpret_cast<T*>(DynamicShared());
  T* const gram = grams.Matrix(blockIdx.x);
  T* const row = square + (i * stride);
#pragma unroll 8
  for (int j = 0; j < width; ++j) {
    if (i < j) square[i + (j * stride)] = gram[i + (j * width)];
  }
  __syncthreads();
  if (i >= width) return;
#pragma unroll 1
  for (int j = 0; j < width; ++j) {
    T sum(i == j ? 1 : 0);
#pragma unroll 4
    for (int k = j - 1; k >= i; --k) sum = MinusProduct(sum, row[k], square[k + (j * stride)]);
    sum = sum * Conj(tau(blockIdx.x, j));
    if (j >= i) row[j] = sum;
    gram[i + (j * width)] = sum;
  }
}

template <class T>
int64_t BlockFactorBytes(int64_t width) {
  return width * (width | 1) * int64_t{sizeof(T)};
}

// Wider blocks make better products, but forming S costs the cube of the width.
int64_t BlockWidth(int64_t order) {
  constexpr uint64_t kNarrowest = 32;
  constexpr uint64_t kWidest = 128;
  return static_cast<int64_t>(std::clamp(std::bit_floor<uint64_t>(order / 4), kNarrowest, kWidest));
}

}  // namespace

template <class T>
void BackTransformation<T>::Run(Context& context, UpperReflectors<T> q, Stack<T> c, int64_t terms) {
  constexpr Transpose kNo = Transpose::kNo;
  constexpr Transpose kAdjoint = Transpose::kConjugate;
  if (c.rows <= InRegisters<T>::kLargestOrder) return InRegisters<T>::BackTransform(context, q, c);
  int64_t block = BlockWidth(c.rows);
  while (BlockFactorBytes<T>(block) > context.shared_bytes()) block /= 2;
  T* const factors = NewArray<T>(context, c.count * block * block);
  T* const scaled = NewArray<T>(context, c.count * c.rows * block);
  T* const overlaps = NewArray<T>(context, c.count * block * c.cols);
  Primitives<T> primitives(context);
  InChunks(q.tau.rows, block, [&](int64_t first, int64_t width) {
    const int64_t height = first + width;
    const Stack<T> v = q.v.Block(0, first, height, width);
    const Stack<T> s = Stack<T>::ColumnMajor(factors, c.count, width, width);
    const Stack<T> vs = Stack<T>::ColumnMajor(scaled, c.count, height, width);
    const Stack<T> vc = Stack<T>::ColumnMajor(overlaps, c.count, width, c.cols);
    const auto times_adjoint_of_v = [&](Stack<T> factor, Stack<T> product) {
      InChunks(height, terms > 0 ? terms : height, [&](int64_t top, int64_t rows) {
        primitives.Gemm(kAdjoint, kNo, T(1), v.Rows(top, rows), factor.Rows(top, rows),
                        T(top == 0 ? 0 : 1), product);
      });
    };
    times_adjoint_of_v(v, s);
    Launch(context, BlockFactorKernel<T>,
           {c.count, Narrow(CeilDiv(width, kWarp) * kWarp), Narrow(BlockFactorBytes<T>(width))}, s,
           q.tau.Rows(first, width));
    primitives.Gemm(kNo, kAdjoint, T(1), v, s, T(0), vs);
    times_adjoint_of_v(c, vc);
    primitives.Gemm(kNo, kNo, T(-1), vs, vc, T(1), c.Rows(0, height));
  });
}

LINALGD_INSTANTIATE(BackTransformation);

}  // namespace linalgd::cuda
