// Puts the replies to a call's parts together. It does no I/O.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "client/cpp/parts.h"
#include "linalgd/client.h"

namespace linalgd::detail {

// Thread-safe.
class Assembly {
 public:
  // Takes the bytes of one reply. Its methods return false for a reply that does not fit the part.
  class Receiver {
   public:
    bool Take(const std::string& name, const absl::Cord& bytes);
    bool whole() const;

   private:
    friend class Assembly;
    std::map<std::string, std::span<std::byte>, std::less<>> missing_;
  };

  explicit Assembly(const Plan& plan);

  Receiver Expect(const Part& part, const v1::ComputeResponse& reply);
  // Once for each part, when its reply is whole.
  void Count(const Part& part, const v1::ComputeResponse& reply);
  Result Finish() &&;

 private:
  Tensor TensorOf(int tensor) const;

  const Plan& plan_;
  std::mutex mutex_;  // Guards all below.
  PerTensor<std::shared_ptr<std::byte[]>> blocks_;
  Result result_;
  int parts_ = 0;
};

}  // namespace linalgd::detail
