// A problem's tensors in the worker's own memory.
#pragma once

#include <cstddef>
#include <vector>

#include "backend/backend.h"

namespace linalgd {

class HostTensors {
 public:
  // Makes room for the tensors from `first` on. Those before are as in `others`.
  explicit HostTensors(const Problem& problem, int first = 0, const Buffers& others = {})
      : buffers_{.mix = others.mix} {
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      if (tensor < first) {
        buffers_.tensors.at(tensor) = others.tensors.at(tensor);
        buffers_.on_device.at(tensor) = others.on_device.at(tensor);
      } else {
        MakeRoom(problem, tensor);
      }
    }
  }
  // As `given`, with room for those that lie on the device alone.
  HostTensors(const Problem& problem, const Buffers& given) : buffers_(given) {
    buffers_.pinned = false;
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      if (given.tensors.at(tensor) == nullptr) MakeRoom(problem, tensor);
    }
  }
  HostTensors(const HostTensors&) = delete;
  HostTensors& operator=(const HostTensors&) = delete;
  ~HostTensors() = default;

  const Buffers& buffers() const { return buffers_; }

 private:
  void MakeRoom(const Problem& problem, int tensor) {
    bytes_.at(tensor).resize(problem.BytesOf(tensor));
    buffers_.tensors.at(tensor) = bytes_.at(tensor).data();
  }

  PerTensor<std::vector<std::byte>> bytes_;
  Buffers buffers_;
};

}  // namespace linalgd
