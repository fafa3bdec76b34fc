// Puts the replies to a call's parts together. It does no I/O.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "client/cpp/parts.h"
#include "client/cpp/receiver.h"
#include "linalgd/client.h"

namespace linalgd::detail {

// Thread-safe.
class Assembly {
 public:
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
