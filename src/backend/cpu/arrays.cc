#include "backend/cpu/arrays.h"

#include <utility>

#include "backend/routines/array/run.h"

namespace linalgd::cpu {
namespace {

class ArrayDevice : public Device {
 public:
  static constexpr int64_t kThreads = 1;
  static constexpr int64_t kLanes = 1;
  static constexpr int kRunBytes = 128;

  explicit ArrayDevice(Device device) : Device(std::move(device)) {}

  template <class Visit>
  static void ForEachIndex(int64_t count, const Visit& visit) {
    for (int64_t k = 0; k < count; ++k) visit(k);
  }

  template <class Compute, class Join, class Finish>
  static void ForEachJoined(int64_t count, int /*lanes*/, const Compute& compute,
                            const Join& /*join*/, const Finish& finish) {
    for (int64_t k = 0; k < count; ++k) finish(k, compute(k));
  }
};

}  // namespace

void RunArrayStep(Device device, const Problem& problem, const PerTensor<std::byte*>& tensors) {
  ArrayDevice own(std::move(device));
  arrays::RunArrayStep(own, {problem, tensors});
}

}  // namespace linalgd::cpu
