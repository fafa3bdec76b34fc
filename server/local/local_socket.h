// --local-socket, through which clients share buffers and make calls on them.
// proto/linalgd/v1/local.proto has the protocol.
#pragma once

#include <list>
#include <string>
#include <thread>

#include "base/clock.h"
#include "ipc/socket.h"
#include "server/auth/tenants.h"
#include "server/local/local_call.h"
#include "server/local/tickets.h"

namespace linalgd {

class LocalSocket {
 public:
  // Serves on a thread of its own, which after a packet looks for the next for the time `spin`
  // before it sleeps. Throws std::runtime_error.
  LocalSocket(std::string path, const Services& services, Tenants& tenants, Duration spin);
  ~LocalSocket();

  // For a caller who has passed authentication. Thread-safe.
  std::string TicketFor(const Tenant& tenant) { return tickets_.Issue(tenant.key); }

 private:
  // A connection, which stands for one buffer, or only carries calls.
  struct Lease {
    std::shared_ptr<ipc::Socket> socket;  // Shared with a call that is being answered.
    Time idle_until;     // When it is closed, if it has neither a buffer nor a call.
    std::string buffer;  // Empty until it has been shared.
    bool has_called = false;
    std::weak_ptr<LocalCall> call;
    std::shared_ptr<std::atomic<bool>> calling = std::make_shared<std::atomic<bool>>();
  };

  void Loop(const std::stop_token& stop);
  void Accept();
  // Returns whether the lease goes on.
  bool Attend(Lease& lease, bool readable);
  bool TakeCall(Lease& lease, const v1::LocalComputeRequest& request);
  // Null for a ticket that is of no use.
  TenantPtr HolderOf(std::string_view ticket);
  // `on_device` is null for a memfd.
  std::string Share(const TenantPtr& tenant, Descriptor file,
                    const v1::ShareDeviceBufferRequest* on_device);
  std::shared_ptr<Segment> DeviceBuffer(const v1::ShareDeviceBufferRequest& request,
                                        Descriptor file) const;

  const std::string path_;
  const Services services_;
  Tenants& tenants_;
  const Duration spin_;
  Descriptor listener_;
  std::list<Lease> leases_;
  Tickets tickets_;

  std::jthread thread_;
};

}  // namespace linalgd
