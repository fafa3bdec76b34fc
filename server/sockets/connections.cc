#include "server/sockets/connections.h"

#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <span>

#include "server/post.h"
#include "server/sockets/peers.h"
#include "server/sockets/unix_socket.h"

namespace linalgd {
namespace {

using Address = grpc_event_engine::experimental::EventEngine::ResolvedAddress;

constexpr int kMostEventsAtOnce = 64;
// gRPC has an allocator for a connection's calls and one for its TLS. Each keeps up to 1 MiB of the
// quota after it has freed that memory.
constexpr int64_t kQuotaKeptByAConnection = int64_t{2} << 20;

Address AddressOf(int socket, decltype(&getsockname) ask) {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  // A peer that has gone already has none.
  if (ask(socket, address, &size) != 0) getsockname(socket, address, &size);
  return {address, size};
}

// Its address and its port.
std::pair<Address, uint64_t> PeerOf(int socket, uint64_t id) {
  const Address address = AddressOf(socket, getpeername);
  if (address.address()->sa_family != AF_UNIX) {
    // An IPv6 address has its port in the same place.
    return {address, ntohs(reinterpret_cast<const sockaddr_in*>(address.address())->sin_port)};
  }
  const sockaddr_un made_up = UnixAddress(MadeUpPeerPath(id));
  return {{reinterpret_cast<const sockaddr*>(&made_up), sizeof(made_up)}, id};
}

}  // namespace

// A connection as gRPC owns it.
class Connections::Adapter final : public Endpoint {
 public:
  Adapter(std::shared_ptr<Connections> all, uint64_t id, std::shared_ptr<Connection> connection,
          const std::pair<Address, uint64_t>& peer)
      : all_(std::move(all)),
        id_(id),
        connection_(std::move(connection)),
        peer_(peer.first),
        port_(peer.second),
        local_(AddressOf(connection_->descriptor(), getsockname)) {}
  ~Adapter() override {
    all_->Remove(id_, port_);
    connection_->End();
  }

  bool Read(Connection::Callback done, Connection::Slices* into, ReadArgs /*hints*/) override {
    return connection_->Read(std::move(done), *into);
  }
  bool Write(Connection::Callback done, Connection::Slices* from, WriteArgs /*hints*/) override {
    return connection_->Write(std::move(done), *from);
  }
  const Address& GetPeerAddress() const override { return peer_; }
  const Address& GetLocalAddress() const override { return local_; }
  std::shared_ptr<TelemetryInfo> GetTelemetryInfo() const override { return nullptr; }

 private:
  const std::shared_ptr<Connections> all_;
  const uint64_t id_;
  const std::shared_ptr<Connection> connection_;
  const Address peer_;
  const uint64_t port_;
  const Address local_;
};

std::shared_ptr<Connections> Connections::Start(const Limits& limits, Metrics& metrics) {
  std::shared_ptr<Connections> connections(new Connections(limits, metrics));
  Post([connections] { connections->Poll(); });
  return connections;
}

Connections::Connections(const Limits& limits, Metrics& metrics)
    : limits_(limits),
      metrics_(metrics),
      epoll_(CheckSystem(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {
  ResizeQuota();
}

std::unique_ptr<Connections::Endpoint> Connections::Admit(Descriptor socket) {
  std::unique_lock lock(mutex_);
  const uint64_t id = ++last_id_;
  epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, .data = {.u64 = id}};
  std::string why;
  if (std::ssize(open_) >= limits_.max_connections) {
    why = Cat("the server has its ", limits_.max_connections, " (--max-connections)");
  } else if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket.get(), &event) != 0) {
    why = "the kernel can watch no more: " + std::generic_category().message(errno);
  } else {
    const auto connection = std::make_shared<Connection>(
        std::move(socket), held_, [self = shared_from_this()] { self->CloseLargestIfFull(); });
    const auto peer = PeerOf(connection->descriptor(), id);
    open_.emplace(id, connection);
    by_port_.emplace(peer.second, id);
    ResizeQuota();
    return std::make_unique<Adapter>(shared_from_this(), id, connection, peer);
  }
  lock.unlock();
  Refuse(Closure::kTooManyConnections, why);
  return nullptr;
}

// A thread of gRPC's runs the task that it posted last. So the one that has woken goes on to read,
// and another takes over the waiting.
// NOLINTNEXTLINE(misc-no-recursion): the task runs after this has returned, or on another thread.
void Connections::Poll() {
  std::array<epoll_event, kMostEventsAtOnce> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), -1);
  Post([self = shared_from_this()] { self->Poll(); });
  const std::scoped_lock lock(mutex_);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const auto found = open_.find(uint64_t{event.data.u64});
    if (found != open_.end()) found->second->Stir(event.events);
  }
}

int64_t Connections::TrafficOf(const std::string& peer) {
  const std::scoped_lock lock(mutex_);
  int64_t bytes = 0;
  for (auto [one, end] = by_port_.equal_range(PortOfPeer(peer)); one != end; ++one) {
    bytes += open_.at(one->second)->traffic();
  }
  return bytes;
}

void Connections::Remove(uint64_t id, uint64_t port) {
  const std::scoped_lock lock(mutex_);
  const auto [first, end] = by_port_.equal_range(port);
  by_port_.erase(std::find_if(first, end, [&](const auto& entry) { return entry.second == id; }));
  open_.erase(id);
  ResizeQuota();
}

void Connections::ResizeQuota() {
  quota_.Resize(limits_.backstop_memory() + (std::ssize(open_) * kQuotaKeptByAConnection));
}

// Intake turns calls away first, and more gently, but does not see every message.
void Connections::CloseLargestIfFull() {
  if (held_->bytes <= limits_.backstop_memory()) return;
  std::unique_lock lock(mutex_);
  // What a closed connection holds is about to be freed.
  int64_t staying = 0;
  Connection* largest = nullptr;
  for (const auto& [id, connection] : open_) {
    if (connection->ended()) continue;
    staying += connection->held_bytes();
    if (largest == nullptr || connection->held_bytes() > largest->held_bytes()) {
      largest = connection.get();
    }
  }
  if (largest == nullptr || staying <= limits_.backstop_memory()) return;
  const int64_t bytes = largest->held_bytes();
  largest->End();
  lock.unlock();
  Refuse(Closure::kTransportMemoryFull,
         Cat("unfinished messages fill ", FormatBytes(limits_.backstop_memory()),
             ", and it held the most of that: ", FormatBytes(bytes)));
}

void Connections::Refuse(Closure closure, const std::string& why) {
  metrics_.CountRefusal(closure);
  const auto index = static_cast<size_t>(closure);
  if (const std::optional<int64_t> left_out = throttles_.at(index).Pass()) {
    log::Write(log::Level::kWarning, "closing a connection",
               {{"reason", kClosureNames.at(index)}, {"why", why}, {"lines_left_out", *left_out}});
  }
}

}  // namespace linalgd
