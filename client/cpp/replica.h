// The one server of several that has a client's resident tensors.
#pragma once

#include <atomic>
#include <chrono>
#include <string>

#include "linalgd/client.h"
#include "linalgd/v1/service.grpc.pb.h"

namespace linalgd::detail {

// Thread-safe.
class Replica {
 public:
  // Dials `advertised` if the resolver of `target` lists it. If not, it stays with whichever
  // server `target` reaches first.
  Replica(const std::string& target, const std::string& advertised, const ClientOptions& options);

  v1::LinearAlgebraService::Stub& stub() { return stub_; }
  // Asks once and briefly.
  bool IsServing();
  // Tries once and briefly, and not at all just after a silence: what is left behind expires.
  void Abandon(const v1::ReleaseRequest& request) noexcept;

 private:
  const std::string token_;
  v1::LinearAlgebraService::Stub stub_;
  std::atomic<std::chrono::system_clock::time_point> silent_until_{};
};

// Whether `address`, a numeric HOST:PORT, is among those that a gRPC target resolves to.
bool ResolverLists(const std::string& target, const std::string& address);

}  // namespace linalgd::detail
