#include "server/local/local_socket.h"

#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "core/error.h"
#include "linalgd/v1/local.pb.h"
#include "server/call/statuses.h"
#include "server/config.h"
#include "server/sockets/unix_socket.h"
#include "wire/lengths.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;

// For a new connection to send its packet.
constexpr Duration kGreetingTimeout = 5s;
constexpr Duration kIdleTimeout = 60s;
// As many again may carry only calls.
constexpr size_t kMostConnections = (2 * Limits::kSharedBuffers) + 64;
constexpr size_t kLargestPacket = wire::kMostFramingBytes;
constexpr size_t kLargestDeviceRequest = 1024;
constexpr int kPollMilliseconds = 50;

Descriptor Listen(const std::string& path) {
  const sockaddr_un address = UnixAddress(path);
  std::error_code absent;
  if (std::filesystem::is_socket(path, absent) && !UnixSocketInUse(path, SOCK_SEQPACKET)) {
    unlink(path.c_str());
  }
  Descriptor listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    const std::string why = std::generic_category().message(errno);
    throw std::runtime_error(Cat("cannot listen on ", path, " (--local-socket): ", why));
  }
  return listener;
}

}  // namespace

LocalSocket::LocalSocket(std::string path, const Services& services, Tenants& tenants,
                         Duration spin)
    : path_(std::move(path)),
      services_(services),
      tenants_(tenants),
      spin_(spin),
      listener_(Listen(path_)),
      thread_([this](const std::stop_token& stop) { Loop(stop); }) {}

LocalSocket::~LocalSocket() { unlink(path_.c_str()); }

void LocalSocket::Loop(const std::stop_token& stop) {
  Time spin_until;
  while (!stop.stop_requested()) {
    std::vector<pollfd> watched = {
        {leases_.size() < kMostConnections ? listener_.get() : -1, POLLIN, 0}};
    for (const Lease& lease : leases_) watched.push_back({lease.socket->descriptor(), POLLIN, 0});
    int ready = 0;
    while (ready == 0 && Now() < spin_until) ready = poll(watched.data(), watched.size(), 0);
    if (ready == 0) ready = poll(watched.data(), watched.size(), kPollMilliseconds);
    if (ready > 0) spin_until = Now() + spin_;

    auto lease = leases_.begin();
    for (const pollfd& polled : std::span(watched).subspan(1)) {
      if (Attend(*lease, polled.revents != 0)) {
        ++lease;
        continue;
      }
      if (const auto call = lease->call.lock()) call->Cancel();
      services_.admission.Disown(lease->buffer);
      lease = leases_.erase(lease);
    }
    if (watched[0].revents != 0) Accept();
  }
}

void LocalSocket::Accept() {
  Descriptor connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (connection) {
    leases_.push_back(
        {std::make_shared<ipc::Socket>(std::move(connection), ipc::Socket::Mode::kNonBlocking,
                                       kLargestPacket + 1),
         Now() + kGreetingTimeout});
  } else if (errno == EMFILE || errno == ENFILE) {
    std::this_thread::sleep_for(10ms);  // The connection is still waiting, so poll() would not.
  }
}

bool LocalSocket::Attend(Lease& lease, bool readable) {
  const bool shared = !lease.buffer.empty();
  if (const auto call = lease.call.lock()) call->CancelIfOverdue();
  if (!readable)
    return shared ? services_.admission.Hosts(lease.buffer)
                  : *lease.calling || Now() < lease.idle_until;

  std::string_view packet;
  Descriptor file;
  const ipc::Transfer transfer = lease.socket->Receive(packet, file);
  if (transfer != ipc::Transfer::kDone) return transfer == ipc::Transfer::kWouldBlock;
  v1::LocalComputeRequest request;
  const bool is_call = !file && packet.size() <= kLargestPacket &&
                       request.ParseFromString(packet) && request.has_call();
  if (is_call || shared || lease.has_called) return is_call && TakeCall(lease, request);
  v1::ShareBufferResponse response;
  TenantPtr tenant = HolderOf(packet);
  v1::ShareDeviceBufferRequest on_device;
  const bool is_on_device = !tenant && file && packet.size() <= kLargestDeviceRequest &&
                            on_device.ParseFromString(packet);
  if (is_on_device) tenant = HolderOf(on_device.ticket());
  const auto share = [&] {
    lease.buffer = Share(tenant, std::move(file), is_on_device ? &on_device : nullptr);
  };
  if (const auto error = Attempt(share)) {
    services_.refusals.Record(*error, tenant ? *tenant : *tenants_.stranger());
    response.set_code(CodeOf(error->reason()));
    response.set_reason(Name(error->reason()));
    response.set_message(error->what());
  }
  response.set_buffer(lease.buffer);
  return lease.socket->Send(response.SerializeAsString()) == ipc::Transfer::kDone &&
         !lease.buffer.empty();
}

bool LocalSocket::TakeCall(Lease& lease, const v1::LocalComputeRequest& request) {
  if (lease.calling->exchange(true)) return false;
  lease.has_called = true;
  const auto answer = [socket = lease.socket,
                       calling = lease.calling](const v1::LocalComputeResponse& response) {
    *calling = false;
    // A client that leaves its answers unread loses its connection.
    if (socket->Send(response.SerializeAsString()) != ipc::Transfer::kDone)
      shutdown(socket->descriptor(), SHUT_RDWR);
  };
  const TenantPtr tenant = HolderOf(request.ticket());
  if (!tenant || Attempt([&] { wire::RefuseUnknown(request); })) {
    answer(LocalCall::Declined());
    return true;
  }
  lease.idle_until = Now() + kIdleTimeout;
  const auto call = std::make_shared<LocalCall>(services_, tenant, request, answer);
  lease.call = call;
  call->Start(request.call());
  return true;
}

TenantPtr LocalSocket::HolderOf(std::string_view ticket) {
  const std::optional<std::string_view> key = tickets_.Read(ticket);
  return key ? tenants_.WithKey(*key) : nullptr;
}

std::string LocalSocket::Share(const TenantPtr& tenant, Descriptor file,
                               const v1::ShareDeviceBufferRequest* on_device) {
  if (!tenant) {
    Fail(Reason::kUnauthenticated,
         "the ticket has expired or is another server's; GetLocalTicket gives one");
  }
  if (!file) Reject("the packet has no memfd");
  auto buffer = on_device != nullptr ? DeviceBuffer(*on_device, std::move(file))
                                     : std::make_shared<Segment>(std::move(file));
  if (std::ranges::count_if(leases_, [](const Lease& l) { return !l.buffer.empty(); }) >=
      Limits::kSharedBuffers) {
    Fail(Reason::kHostMemoryBusy, "the server has its ", Limits::kSharedBuffers,
         " shared buffers; retry shortly");
  }
  return services_.admission.Share(std::move(buffer), tenant);
}

// Only a worker can tell whether the descriptor is what the request says.
std::shared_ptr<Segment> LocalSocket::DeviceBuffer(const v1::ShareDeviceBufferRequest& request,
                                                   Descriptor file) const {
  wire::RefuseUnknown(request);
  if (request.bytes() <= 0 || request.bytes() % kDevicePage != 0) {
    Reject("the buffer has ", request.bytes(), " `bytes`; expected a multiple of ",
           FormatBytes(kDevicePage));
  }
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || !(S_ISCHR(status.st_mode) || S_ISREG(status.st_mode))) {
    Reject("the descriptor is not from cuMemExportToShareableHandle");
  }
  std::string gpu = services_.mover.UuidOf(request.gpu());
  if (gpu.empty()) throw UnreachableBuffer(request.gpu());
  return std::make_shared<Segment>(std::move(gpu), request.bytes(), std::move(file));
}

}  // namespace linalgd
