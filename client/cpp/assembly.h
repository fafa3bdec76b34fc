// Puts the replies to a call's parts together. It does no I/O.
#pragma once

#include <memory>
#include <mutex>

#include "client/cpp/carriers/carrier.h"
#include "client/cpp/parts.h"
#include "client/cpp/remote.h"

namespace linalgd::detail {

// Thread-safe.
class Assembly {
 public:
  explicit Assembly(const Call& call);

  // Takes the elements and handles that are in a reply from `replica`, and awaits the rest.
  Receiver Expect(const Part& part, const v1::ComputeResponse& reply,
                  const std::shared_ptr<Replica>& replica);
  // Once for each part, when its reply is whole.
  void Count(const Part& part, const v1::ComputeResponse& reply);
  // A call that is no pipeline has one step, which has its resident outputs too.
  PipelineResult Finish() &&;

 private:
  const Call& call_;
  std::mutex mutex_;                  // Guards all below.
  std::vector<std::byte*> elements_;  // For each slot, once a reply has had some of them.
  PipelineResult result_;
  int parts_ = 0;
};

}  // namespace linalgd::detail
