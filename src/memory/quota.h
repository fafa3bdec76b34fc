#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>

namespace linalgd {

inline constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

// What a tenant has of something, and the most that it may have. That can change at any time.
struct Budget {
  std::atomic<int64_t> used = 0;
  std::atomic<int64_t> limit = kNoLimit;

  bool HasRoomFor(int64_t more) const { return more <= 0 || more <= limit - used; }
};

// One tenant's part of the server's memory.
struct Quota {
  std::string name;  // Empty for callers that the operator has not named, who share their handles.
  Budget bytes;      // Of its calls, and of the next two.
  Budget shared_bytes;
  Budget resident_bytes;
  Budget handles;
  Budget device_bytes;  // Of its tensors and buffers on all GPUs.
};

using QuotaPtr = std::shared_ptr<Quota>;

}  // namespace linalgd
