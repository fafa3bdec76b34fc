// One end of a Unix socket that keeps packets whole and can pass a descriptor with each.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/descriptor.h"

namespace linalgd::ipc {

enum class Transfer : uint8_t { kDone, kWouldBlock, kClosed };

class Socket {
 public:
  enum class Mode : uint8_t { kBlocking, kNonBlocking };

  // A packet that is larger than `largest` arrives cut short.
  Socket(Descriptor descriptor, Mode mode, size_t largest = size_t{64} << 10);

  static std::pair<Descriptor, Descriptor> MakePair();

  int descriptor() const { return descriptor_.get(); }

  // Threads may send at the same time.
  Transfer Send(std::string_view packet, int passed = -1) const;
  // `packet` is good until the next call.
  Transfer Receive(std::string_view& packet, Descriptor& passed);

 private:
  Descriptor descriptor_;
  int flags_;
  std::string buffer_;
};

}  // namespace linalgd::ipc
