// The programs that callers have asked the server to remember, by their digests.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "server/call/tenant.h"
#include "wire/program.h"

namespace linalgd {

// Thread-safe. Each named tenant has its own, and the least recently used of all go first.
class Programs {
 public:
  using Pointer = std::shared_ptr<const wire::Program>;

  explicit Programs(int64_t most_bytes) : most_bytes_(most_bytes) {}

  // `program` is that of `message`. Returns its digest, which is empty if it is too large.
  std::string Remember(const v1::ComputeRequest& message, Pointer program, const Tenant& tenant);
  // Throws Error.
  Pointer Find(const std::string& digest, const Tenant& tenant);

 private:
  using Entries = std::list<std::pair<std::string, Pointer>>;

  const int64_t most_bytes_;

  std::mutex mutex_;  // Guards all below.
  Entries entries_;   // The most recently used first.
  std::unordered_map<std::string, Entries::iterator> by_key_;
  int64_t bytes_ = 0;
};

}  // namespace linalgd
