// Runs a task for some of its matrices.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/routines/run.h"

namespace linalgd::routines {

// Overwrites the outputs and the `info` of the `chosen` matrices, and leaves the others alone.
template <class Device>
void RunOn(Device& device, const Task& task, const std::vector<int32_t>& chosen) {
  const Problem problem{task.problem().kind, Batch::Dense(std::ssize(chosen))};
  const BatchMap to_task = NewMap(device, chosen);
  PerTensor<std::byte*> tensors{};
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    if (task.Has(tensor)) tensors.at(tensor) = device.Allocate(problem.BytesOf(tensor));
  }
  // Every dtype is whole words.
  const auto move = [&](int tensor) {
    const bool gather = tensor < kFirstOutput;
    const int64_t words = task.spec(tensor).bytes() / int64_t{sizeof(int32_t)};
    const BatchMap map = gather ? task.map(tensor) : BatchMap();
    int32_t* whole = task.Distinct<int32_t>(tensor).data;
    auto* part = reinterpret_cast<int32_t*>(tensors.at(tensor));
    device.ForEach(std::ssize(chosen), words, 1, [=] LINALGD_HD(int64_t b, int64_t k, int64_t) {
      int32_t& in_whole = whole[(map(to_task(b)) * words) + k];
      int32_t& in_part = part[(b * words) + k];
      (gather ? in_part : in_whole) = gather ? in_whole : in_part;
    });
  };
  for (int tensor = 0; tensor < kFirstOutput; ++tensor) move(tensor);
  Run(device, Task(problem, tensors, {}));
  for (int tensor = kFirstOutput; tensor < kTensors; ++tensor) move(tensor);
}

}  // namespace linalgd::routines
