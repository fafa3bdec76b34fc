// The digests under which servers have cached this client's pipelines.
#pragma once

#include <absl/functional/function_ref.h>

#include <mutex>
#include <unordered_map>

#include "client/cpp/program.h"

namespace linalgd::detail {

// Thread-safe.
class ProgramCache {
 public:
  // Gives `send` a `rerun` in place of a request from Encode() that has been sent before. It gives
  // it the request itself if that is new, or if the server does not know it.
  v1::ComputeResponse Send(const Call& call, v1::ComputeRequest request,
                           absl::FunctionRef<v1::ComputeResponse(v1::ComputeRequest)> send);

 private:
  // The call after a miss may go to the next replica, and leave this one as it was. So each further
  // miss sends one more call whole, until they reach all the way round.
  struct Entry {
    std::string digest;
    int64_t misses = 0;
    int64_t whole_calls = 0;  // Still to go before the next rerun.
  };

  // Empty if this call shall go whole.
  std::string DigestFor(const std::string& key);
  void Learn(const std::string& key, const std::string& digest, bool missed);

  std::mutex mutex_;  // Guards these two.
  std::unordered_map<std::string, Entry> entries_;
  size_t bytes_ = 0;
};

}  // namespace linalgd::detail
