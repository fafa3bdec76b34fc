// The counters and histograms of /metrics. No label ever holds a caller's text.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "core/error.h"
#include "memory/device_arena.h"
#include "memory/residents.h"
#include "schedule/engine.h"
#include "schedule/observer.h"
#include "server/call/tenant.h"

namespace linalgd {

enum class Stage : uint8_t { kAdmit, kReceive, kQueue, kCompute, kReply };

// Why the server closes a connection. These are refusals too, though no call may know of them.
enum class Closure : uint8_t { kTooManyConnections, kTransportMemoryFull };
inline constexpr auto kClosureNames =
    std::to_array<std::string_view>({"too_many_connections", "transport_memory_full"});

// What is read afresh at each scrape.
struct Snapshot {
  EngineStatus engine;
  ArenaUse arena;
  int64_t calls_in_flight = 0;
  bool standby = false;
  ResidentUse resident;
  int64_t calls_waiting = 0;  // For memory.
  std::vector<TenantPtr> tenants;
  std::optional<bool> tenants_file_ok;
  std::map<std::string, DeviceUse> gpus;  // By UUID.
};

// Thread-safe.
class Metrics {
 public:
  // A slot past the end of `devices` is the rescue worker.
  explicit Metrics(std::vector<DeviceSpec> devices);
  ~Metrics();

  void CountRequest(std::string_view op, std::optional<Reason> failure, Duration duration);
  void CountRefusal(Reason reason);
  void CountRefusal(Closure closure);
  void CountMatrices(std::string_view op, Cause cause, int64_t count);
  void CountBytes(int64_t in, int64_t out);
  void TimeStage(Stage stage, Duration duration);

  void CountFault(int slot, Fault fault);
  void CountReplacement(int slot);
  void CountJob(int slot, JobEnd end, size_t calls, Duration busy);
  void CountFallbacks(int slot, int64_t matrices);
  void CountMisses(int slot, std::string_view op, Blame blame, int64_t matrices);
  void CountReplay();
  void CountRescue(RescueCause cause);
  void TimeRecovery(Duration duration);

  // Serves /metrics until the result is destroyed, and puts the real port in `address`. Throws
  // std::runtime_error.
  std::shared_ptr<void> Expose(std::string& address, std::function<Snapshot()> snapshot);

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace linalgd
