#include "backend/cuda/kernels/arrays.h"
#include "backend/cuda/kernels/grid/device.cuh"
#include "backend/routines/array/run.h"

namespace linalgd::cuda {
namespace {

template <class Visit>
__global__ void ForEachIndexKernel(int64_t count, const LINALGD_GRID_CONSTANT Visit visit) {
  for (int64_t k = ThreadNumber(); k < count; k += ThreadCount()) visit(k);
}

// A thread beyond the end repeats the last one's work, so that its whole warp can exchange values.
template <class Compute, class Join, class Finish>
__global__ __launch_bounds__(kBlock, 4) void ForEachJoinedKernel(
    int64_t count, int lanes, const LINALGD_GRID_CONSTANT Compute compute, const Join join,
    const Finish finish) {
  const int lane = threadIdx.x % kWarp;
  for (int64_t k = ThreadNumber(); k - lane < count; k += ThreadCount()) {
    auto value = compute(min(k, count - 1));
    for (int distance = 1; distance < lanes; distance *= 2) {
      const auto exchange = [&](unsigned word) {
        return __shfl_xor_sync(kWholeWarp, word, distance);
      };
      value = join(value, Shuffle(value, exchange));
    }
    if (k < count && (lane & (lanes - 1)) == 0) finish(k, value);
  }
}

}  // namespace

// It is outside the unnamed namespace, since nvcc wants the types around a lambda to be public.
class ArrayDevice : public Device {
 public:
  static constexpr int64_t kThreads = 1 << 19;
  static constexpr int64_t kLanes = kWarp;
  static constexpr int kRunBytes = 16;

  using Device::Device;

  template <class Visit>
  void ForEachIndex(int64_t count, Visit visit) {
    if (count > 0) Launch(*this, ForEachIndexKernel<Visit>, GridFor(count), count, visit);
  }

  template <class Compute, class Join, class Finish>
  void ForEachJoined(int64_t count, int lanes, Compute compute, Join join, Finish finish) {
    Launch(*this, ForEachJoinedKernel<Compute, Join, Finish>, GridFor(count), count, lanes, compute,
           join, finish);
  }
};

void RunArrayStep(Context& context, const Problem& problem, const PerTensor<std::byte*>& tensors) {
  ArrayDevice device(context);
  arrays::RunArrayStep(device, {problem, tensors});
}

}  // namespace linalgd::cuda
