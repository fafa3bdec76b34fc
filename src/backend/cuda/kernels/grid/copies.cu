#include <algorithm>
#include <cstdint>
#include <utility>

#include "backend/blas_types.h"
#include "backend/cuda/kernels/block/team/views.cuh"
#include "backend/cuda/kernels/common/pack.cuh"
#include "backend/cuda/kernels/common/warp.cuh"
#include "backend/cuda/kernels/copies.h"
#include "core/info.h"
#include "core/shape.h"

namespace linalgd::cuda {
namespace {

constexpr int kCopyThreads = 128;
constexpr int kPacksEach = 4;

// The pack from entry (i, j) down. What is not in the part may be anything.
template <class T>
__device__ Pack<T> ReadPack(const CopyArgs<T>& args, int64_t b, const T* from, int i, int j) {
  constexpr int kPack = Pack<T>::kSize;
  const T* column = from + (j * static_cast<int>(args.from.col_step));
  const bool has_diagonal = j >= i && j < i + kPack && args.pattern.Reads(j, j);
  Pack<T> pack{};
  if (args.rows_from) {
#pragma unroll
    for (int k = 0; k < kPack; ++k) pack.at[k] = column[args.rows_from(b, i + k)];
  } else if (has_diagonal || (args.pattern.above && i < j) ||
             (args.pattern.below && i + kPack - 1 > j)) {
    pack = *reinterpret_cast<const Pack<T>*>(column + i);
  }
  return pack;
}

// The stacks lie by columns.
template <class T>
__global__ void __launch_bounds__(kCopyThreads)
    CopyKernel(LINALGD_GRID_CONSTANT const CopyArgs<T> args, const unsigned blocks_each) {
  constexpr int kPack = Pack<T>::kSize;
  const int64_t b = blockIdx.x / blocks_each;
  const T* from = args.from.Matrix(b);
  T* to = args.to.Matrix(b);
  const auto down = static_cast<unsigned>(args.from.rows) / kPack;
  const unsigned first = (blockIdx.x % blocks_each * kCopyThreads * kPacksEach) + threadIdx.x;
  Pack<T> packs[kPacksEach];
  int tops[kPacksEach];
  int cols[kPacksEach];
#pragma unroll
  for (int p = 0; p < kPacksEach; ++p) {
    const unsigned number = first + (p * kCopyThreads);
    cols[p] = static_cast<int>(number / down);
    tops[p] = static_cast<int>(number % down * kPack);
    if (cols[p] < args.from.cols) packs[p] = ReadPack(args, b, from, tops[p], cols[p]);
  }
  const Pattern pattern = args.pattern;
  bool finite = true;
#pragma unroll
  for (int p = 0; p < kPacksEach; ++p) {
    if (cols[p] >= args.from.cols) continue;
#pragma unroll
    for (int k = 0; k < kPack; ++k) {
      T& entry = packs[p].at[k];
      const int depth = tops[p] + k - cols[p];
      if (depth != 0 && !(depth > 0 ? pattern.below : pattern.above)) entry = T(0);
      if (depth == 0) entry = pattern.OnDiagonal(entry);
      finite &= IsFinite(entry);
    }
    *reinterpret_cast<Pack<T>*>(to + (cols[p] * static_cast<int>(args.to.col_step)) + tops[p]) =
        packs[p];
  }
  if (!finite && args.screen) args.screen(b) = kInfoNotFinite;
}

// `from` lies by rows and `to` by columns, so a block turns a square in shared memory. Of a
// Hermitian matrix, it also writes that square's mirror image.
template <class T>
__global__ void __launch_bounds__(kCopyThreads)
    TurnKernel(LINALGD_GRID_CONSTANT const CopyArgs<T> args, const unsigned down,
               const unsigned across) {
  constexpr int kWarps = kCopyThreads / kWarp;
  const Pattern pattern = args.pattern;
  const unsigned strip = blockIdx.x / down;
  const int64_t b = strip / across;
  const int top = static_cast<int>(blockIdx.x % down) * kWarp;
  const int left = static_cast<int>(strip % across) * kWarp;
  if (pattern.hermitian && (pattern.below ? left > top : left < top)) return;
  const Mat<T> from = ViewOf(args.from, b);
  const Mat<T> to = ViewOf(args.to, b);
  const Vec<int32_t> order = args.rows_from ? ViewOf(args.rows_from, b).Col(0) : Vec<int32_t>();
  const auto is_inside = [&](int i, int j) { return i < from.rows && j < from.cols; };
  auto* square = reinterpret_cast<T(*)[kWarp + 1]>(DynamicShared());
  const int lane = LaneOfThread();
  const int warp = static_cast<int>(threadIdx.x / kWarp);

  T entries[kWarp / kWarps];
#pragma unroll
  for (int k = 0, i = top + warp, j = left + lane; k < kWarp / kWarps; ++k, i += kWarps) {
    const bool reads = is_inside(i, j) && pattern.Reads(i, j);
    entries[k] = reads ? from(order.data != nullptr ? order[i] : i, j) : T(0);
  }
  bool finite = true;
#pragma unroll
  for (int k = 0, i = top + warp, j = left + lane; k < kWarp / kWarps; ++k, i += kWarps) {
    const T entry = square[i - top][lane] = i == j ? pattern.OnDiagonal(entries[k]) : entries[k];
    finite &= IsFinite(entry);
    if (pattern.hermitian && i != j && is_inside(i, j) && pattern.Reads(i, j))
      to(j, i) = Conj(entry);
  }
  if (!finite && args.screen) args.screen(b) = kInfoNotFinite;
  __syncthreads();
#pragma unroll
  for (int k = 0, i = top + lane, j = left + warp; k < kWarp / kWarps; ++k, j += kWarps) {
    if (is_inside(i, j) && (!pattern.hermitian || i == j || pattern.Reads(i, j)))
      to(i, j) = square[lane][j - left];
  }
}

template <class T>
bool TryTurn(Context& context, const CopyArgs<T>& args) {
  // A smaller matrix would leave most of a square's threads idle.
  constexpr int64_t kLeastSide = 24;
  const Stack<T>& from = args.from;
  const Pattern pattern = args.pattern;
  const bool is_whole = pattern.below && pattern.above && pattern.diagonal == Pattern::kStored;
  if (from.count == 0 || std::min(from.rows, from.cols) < kLeastSide ||
      (args.rows_from && !is_whole) || !HasShortSteps(from) || !HasShortSteps(args.to)) {
    return false;
  }
  const int down = Narrow(CeilDiv(from.rows, kWarp));
  const int across = Narrow(CeilDiv(from.cols, kWarp));
  Launch(context, TurnKernel<T>,
         {from.count * down * across, kCopyThreads, kWarp * (kWarp + 1) * sizeof(T)}, args, down,
         across);
  return true;
}

template <class T>
bool HasColumnsOfPacks(const Stack<T>& a) {
  return a.row_step == 1 && (a.col_step | a.matrix_step) % Pack<T>::kSize == 0 &&
         reinterpret_cast<uintptr_t>(a.data) % sizeof(Pack<T>) == 0 && HasShortSteps(a);
}

}  // namespace

template <class T>
bool TryCopy(Context& context, const CopyArgs<T>& given) {
  constexpr int64_t kPack = Pack<T>::kSize;
  CopyArgs<T> args = given;
  if (args.to.row_step != 1 && !args.rows_from) {
    args.from = args.from.Transposed();
    args.to = args.to.Transposed();
    std::swap(args.pattern.below, args.pattern.above);
  }
  if (args.from.row_step != 1)
    return args.from.col_step == 1 && args.to.row_step == 1 && TryTurn(context, args);
  const int64_t packs = args.from.rows / kPack * args.from.cols;
  // A smaller matrix would leave most of a block's threads idle.
  if (packs < 2 * kCopyThreads || args.from.count == 0 || args.from.rows % kPack != 0 ||
      args.pattern.hermitian || !HasColumnsOfPacks(args.from) || !HasColumnsOfPacks(args.to)) {
    return false;
  }
  const int blocks_each = Narrow(CeilDiv(packs, kCopyThreads * kPacksEach));
  Launch(context, CopyKernel<T>, {args.from.count * blocks_each, kCopyThreads}, args, blocks_each);
  return true;
}

LINALGD_INSTANTIATE_KERNEL(TryCopy, CopyArgs);

}  // namespace linalgd::cuda
