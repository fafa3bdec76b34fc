// The one server of several that has a client's resident tensors.
#pragma once

#include <atomic>

#include "client/cpp/connections.h"

namespace linalgd::detail {

// Thread-safe.
class Replica {
 public:
  // Dials `advertised` if the resolver of `target` lists it. If not, it stays with whichever
  // server `target` reaches first.
  Replica(const std::string& target, const std::string& advertised, const ClientOptions& options);

  Connection& connection() { return connection_; }
  // Asks once and briefly.
  bool IsServing();
  // Releases a handle, or what was kept under a key. It tries once and briefly, and not at all just
  // after a silence: what is left behind expires.
  void Abandon(const std::string& name, bool is_key) noexcept;

 private:
  const ClientOptions brief_;
  Connection connection_;
  std::atomic<Clock::time_point> silent_until_{};
};

// A resident tensor, which is released when its last copy is destroyed.
Tensor Resident(const std::shared_ptr<Replica>& replica, const std::string& handle,
                const TensorSpec& spec);

// Whether `address`, a numeric HOST:PORT, is among those that a gRPC target resolves to.
bool ResolverLists(const std::string& target, const std::string& address);

}  // namespace linalgd::detail
