// A problem's tensors in the worker's own memory.
#pragma once

#include <cstddef>
#include <vector>

#include "backend/backend.h"

namespace linalgd {

class HostTensors {
 public:
  // Makes room for the tensors from `first` on. Those before are as in `others`.
  explicit HostTensors(const Problem& problem, int first = 0, const Buffers& others = {}) {
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      if (tensor < first) {
        buffers_.tensors.at(tensor) = others.tensors.at(tensor);
        buffers_.on_device.at(tensor) = others.on_device.at(tensor);
      } else {
        bytes_.at(tensor).resize(problem.BytesOf(tensor));
        buffers_.tensors.at(tensor) = bytes_.at(tensor).data();
      }
    }
  }
  HostTensors(const HostTensors&) = delete;
  HostTensors& operator=(const HostTensors&) = delete;
  ~HostTensors() = default;

  const Buffers& buffers() const { return buffers_; }

 private:
  PerTensor<std::vector<std::byte>> bytes_;
  Buffers buffers_;
};

}  // namespace linalgd
