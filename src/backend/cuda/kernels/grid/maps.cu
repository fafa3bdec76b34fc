#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/cuda/kernels/maps.h"
#include "backend/routines/array/elementary.h"

namespace linalgd::cuda {
namespace {

// With fewer, too few bytes would be on their way from memory.
template <class T>
constexpr int kChainedRun = 32 / sizeof(T);

template <class T>
using ChainedRun = arrays::Neighbours<T, kChainedRun<T>>;

// The commonest functions are chosen once for the whole run.
template <class T>
__device__ void ApplyToRun(Function function, ChainedRun<T>& a, const ChainedRun<T>& b,
                           const ChainedRun<T>& c) {
  const auto each = [&](auto compute) {
#pragma unroll
    for (int k = 0; k < kChainedRun<T>; ++k) a.at[k] = compute(a.at[k], b.at[k], c.at[k]);
  };
  if (function == Function::kMultiply) return each([](T x, T y, T) { return x * y; });
  if (function == Function::kAdd) return each([](T x, T y, T) { return x + y; });
  if (function == Function::kSubtract) return each([](T x, T y, T) { return x - y; });
  if constexpr (!kIsComplex<T>) {
    if (function == Function::kExp) return each([](T x, T, T) { return std::exp(x); });
    if (function == Function::kLog) return each([](T x, T, T) { return std::log(x); });
    if (function == Function::kSqrt) return each([](T x, T, T) { return std::sqrt(x); });
  }
  each([&](T x, T y, T z) { return arrays::PlainFunction(function, x, y, z); });
}

template <class T>
__global__ void __launch_bounds__(kBlock, 4)
    ChainedMapsKernel(LINALGD_GRID_CONSTANT const ChainedMaps chain, unsigned runs,
                      unsigned runs_in_a_row) {
  constexpr int kLast = ChainedMaps::kAxes - 1;
  constexpr int kCount = kChainedRun<T>;
  const unsigned run = (blockIdx.x * kBlock) + threadIdx.x;
  if (run >= runs) return;
  int index[kLast + 1] = {};
  unsigned rest = run / runs_in_a_row;
  index[kLast] = (run - (rest * runs_in_a_row)) * kCount;
#pragma unroll
  for (int axis = kLast - 1; axis > 0; --axis) {
    const unsigned extent = chain.extents[axis];
    const unsigned outer = extent == 1 ? rest : rest / extent;
    index[axis] = rest - (outer * extent);
    rest = outer;
  }
  index[0] = rest;
  const int count = min(kCount, chain.extents[kLast] - index[kLast]);
  const auto place = [&](const ChainedMaps::Tensor& tensor) {
    int first = tensor.offset;
#pragma unroll
    for (int axis = 0; axis <= kLast; ++axis) first += index[axis] * tensor.steps[axis];
    return first;
  };

  ChainedRun<T> last{};
#pragma unroll 1
  for (int number = 0; number < chain.count; ++number) {
    const ChainedMaps::Map& map = chain.maps[number];
    const auto load = [&](const ChainedMaps::Tensor& tensor) {
      if (tensor.in_registers || tensor.elements.dtype == DType::kNone) return last;
      return tensor.elements.template Load<T, kCount>(place(tensor), tensor.steps[kLast], count);
    };
    const ChainedRun<T> b = load(map.tensors[1]);
    const ChainedRun<T> c = load(map.tensors[2]);
    last = load(map.tensors[0]);
    ApplyToRun<T>(map.function, last, b, c);
    const ChainedMaps::Tensor& result = map.tensors[ChainedMaps::kResult];
    if (!result.in_registers) result.elements.Store(place(result), 1, count, last);
  }
}

}  // namespace

void LaunchMaps(Context& context, const ChainedMaps& chain) {
  VisitScalar(chain.dtype, [&]<class T>(T) {
    const auto& extents = chain.extents;
    const int in_a_row = Narrow(CeilDiv(extents[3], kChainedRun<T>));
    const int runs = extents[0] * extents[1] * extents[2] * in_a_row;
    Launch(context, ChainedMapsKernel<T>, {CeilDiv(runs, kBlock), kBlock}, chain, runs, in_a_row);
  });
}

}  // namespace linalgd::cuda
