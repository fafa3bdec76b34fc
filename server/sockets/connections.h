// The open connections of the API's port: waits for them, and bounds their number and what they
// hold.
#pragma once

#include <grpc/event_engine/event_engine.h>
#include <grpcpp/resource_quota.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "server/config.h"
#include "server/observe/log.h"
#include "server/observe/metrics.h"
#include "server/sockets/connection.h"

namespace linalgd {

// Thread-safe. Like gRPC's own poller, it occupies one of gRPC's threads until the process ends.
class Connections : public std::enable_shared_from_this<Connections> {
 public:
  using Endpoint = grpc_event_engine::experimental::EventEngine::Endpoint;

  // `metrics` must outlive the endpoints. Throws std::system_error.
  static std::shared_ptr<Connections> Start(const Limits& limits, Metrics& metrics);

  // For what gRPC allocates by itself, such as the plain text of TLS.
  const grpc::ResourceQuota& quota() const { return quota_; }

  // Returns null for a connection that is refused, which closes it.
  std::unique_ptr<Endpoint> Admit(Descriptor socket);
  // That of the connection whose peer gRPC names so, and of any other from the same port number.
  int64_t TrafficOf(const std::string& peer);

 private:
  class Adapter;

  Connections(const Limits& limits, Metrics& metrics);

  void Poll();
  void Remove(uint64_t id, uint64_t port);
  void ResizeQuota();
  void CloseLargestIfFull();
  void Refuse(Closure closure, const std::string& why);

  const Limits limits_;
  Metrics& metrics_;
  const Descriptor epoll_;
  const std::shared_ptr<Held> held_ = std::make_shared<Held>();
  std::array<log::Throttle, kClosureNames.size()> throttles_;

  std::mutex mutex_;  // Guards these four.
  std::map<uint64_t, std::shared_ptr<Connection>> open_;
  std::multimap<uint64_t, uint64_t> by_port_;  // Their ids, by their peers' ports.
  uint64_t last_id_ = 0;
  grpc::ResourceQuota quota_;
};

}  // namespace linalgd
