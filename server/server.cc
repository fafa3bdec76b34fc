#include "server/server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>
#include <utility>

#include "server/devices.h"
#include "server/observe/health.h"
#include "server/observe/log.h"
#include "server/observe/telemetry.h"
#include "server/post.h"
#include "server/rpc/listener.h"
#include "server/rpc/service.h"

namespace linalgd {
namespace {

using namespace std::chrono_literals;
using log::Level;

constexpr Duration kChoreInterval = 50ms;
constexpr Duration kReloadInterval = 1s;
constexpr Duration kIdleSlabLife = 60s;
// For replies that have left their handlers but not yet the server.
constexpr Duration kFlushTime = 3s;

// Threads inherit the mask, so these signals then come through the descriptor alone.
Descriptor TakeStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor(CheckSystem(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
}

// Each connection, slab and shared buffer takes a descriptor, and 1024 is a common default.
void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// The arena's slabs are files in memory, so `ulimit -f` bounds each, and one may take the whole
// budget.
void FitFileSizeLimit(Limits& limits) {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  if (std::cmp_greater_equal(limit.rlim_cur, limits.host_memory)) return;
  const auto most = static_cast<int64_t>(limit.rlim_cur);
  if (most < Limits::kLeastSize) {
    throw std::runtime_error(Cat("`ulimit -f` allows files of ", FormatBytes(most),
                                 ", and the memory for tensors needs ",
                                 FormatBytes(Limits::kLeastSize)));
  }
  log::Write(Level::kWarning, "lowering --host-memory to `ulimit -f`",
             {{"from", FormatBytes(limits.host_memory)}, {"to", FormatBytes(most)}});
  limits.host_memory = most;
  limits.resident_memory = std::min(limits.resident_memory, most / 2);
}

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

class Server {
 public:
  Server(const Config& config, const EngineOptions& options, Descriptor signals)
      : config_(config),
        signals_(std::move(signals)),
        gate_(config.security),
        metrics_(options.devices),
        telemetry_(options.devices, metrics_, [this] { eventfd_write(wake_.get(), 1); }),
        admission_(config.limits),
        mover_(options.devices, config.limits.device_memory, admission_.arena(),
               admission_.device_arena(), admission_.residents(),
               {[this](Call call) { engine_.Submit(std::move(call)); },
                [this](const std::string& device) { engine_.Drain(device); },
                [this](const std::string& device) { engine_.Resume(device); }}),
        engine_(options, telemetry_),
        local_socket_(config.local_socket.empty()
                          ? nullptr
                          : std::make_unique<LocalSocket>(config.local_socket, services(),
                                                          gate_.tenants(), options.spin)),
        service_({config,
                  gate_,
                  {watchdog_, intake_},
                  many_streams_,
                  local_socket_.get(),
                  [this] { return ready_.load(); },
                  [this] { return AdvertisedAddress(); }},
                 services()) {}

  bool Run() {
    Listen();
    bool gave_up = false;
    while (!gave_up && !Pass()) gave_up = GiveUpAfterOutage();
    Drain();
    return !gave_up;
  }

 private:
  Services services() {
    return {config_.limits, admission_, programs_, engine_,
            mover_,         metrics_,   refusals_, config_.verify.mode};
  }

  void Listen() {
    std::string metrics_address = config_.metrics_listen;
    if (!metrics_address.empty()) {
      exposer_ = metrics_.Expose(metrics_address, [this] {
        return Snapshot{
            engine_.status(),      admission_.arena().use(),       admission_.calls_in_flight(),
            !config_.no_standby,   admission_.residents().use(),   admission_.calls_waiting(),
            gate_.tenants().All(), gate_.tenants().file_is_good(), admission_.device_arena().use()};
      });
    }
    {
      const std::scoped_lock lock(starting_);
      listeners_.emplace_back(config_, gate_, service_, metrics_, refusals_);
      admission_.residents().Identify(
          Cat(HostName(), ' ', listeners_.front().address(), ' ', config_.advertise_address));
      if (!config_.health_listen.empty()) listeners_.emplace_back(config_.health_listen);
    }
    const std::string& address = listeners_.front().address();
    const std::string health = listeners_.size() > 1 ? listeners_.back().address() : "";
    log::Write(Level::kInfo, "listening",
               {{"address", address},
                {"metrics", metrics_address},
                {"version", LINALGD_VERSION},
                {"host_memory", FormatBytes(config_.limits.host_memory)}});
    if (!IsLocal(address) && !gate_.has_tls() && !gate_.checks_callers()) {
      log::Write(Level::kWarning,
                 "listening beyond loopback without TLS or tokens: anyone who can "
                 "reach the port may compute, and may drain devices");
    }
    if (config_.address_file.empty()) return;
    // Renamed into place, so that a reader never sees half of it.
    const std::string draft = config_.address_file + ".part";
    std::ofstream(draft) << R"({"listen": )" << Quote(address) << R"(, "metrics": )"
                         << Quote(metrics_address) << R"(, "health": )" << Quote(health) << "}\n";
    std::filesystem::rename(draft, config_.address_file);
  }

  std::string AdvertisedAddress() {
    const std::scoped_lock lock(starting_);
    return config_.advertise_address.empty() ? listeners_.front().address()
                                             : config_.advertise_address;
  }

  // Does the chores, then waits a moment. Returns whether a signal came.
  bool Pass() {
    const Time now = Now();
    const EngineStatus status = engine_.status();
    mover_.Tend(status.workers);
    const Health health = judge_.Judge(status, stopping_, now);
    if (std::exchange(health_, health) != health) {
      for (Listener& listener : listeners_) listener.SetHealth(health.ready, health.alive);
      ready_ = health.ready;
      log::Write(Level::kInfo, health.ready ? "serving" : "not serving");
    }
    watchdog_.Patrol(std::bind_front(&Connections::TrafficOf, &listeners_.front().connections()));
    many_streams_.Tend(admission_.is_closed());
    admission_.residents().Sweep();
    admission_.arena().Trim(now - kIdleSlabLife);
    if (now >= next_reload_) {
      gate_.Reload();
      next_reload_ = now + kReloadInterval;
    }

    std::array<pollfd, 2> watched = {{{signals_.get(), POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), static_cast<int>(kChoreInterval / 1ms));
    eventfd_t wakes = 0;
    eventfd_read(wake_.get(), &wakes);
    signalfd_siginfo signal{};
    return read(signals_.get(), &signal, sizeof(signal)) > 0;
  }

  // Only a restart gives a container back the GPUs that its host has taken from it.
  bool GiveUpAfterOutage() {
    const Duration longest = config_.exit_after_outage;
    if (longest == 0s || judge_.outage() < longest) return false;
    log::Write(Level::kError, "exiting, since no device has been ready for --exit-after-outage",
               {{"seconds", ToSeconds(longest)}});
    return true;
  }

  // A second signal cuts the waiting short.
  void Drain() {
    stopping_ = true;
    log::Write(Level::kInfo, "draining", {{"calls", admission_.calls_in_flight()}});
    bool hurry = Pass();
    for (const Time end = Now() + config_.drain_delay; !hurry && Now() < end;) hurry = Pass();
    admission_.Close();
    const Time deadline = Now() + config_.drain_timeout;
    while (!hurry && admission_.calls_in_flight() > 0 && Now() < deadline) hurry = Pass();
    if (const int64_t left = admission_.calls_in_flight(); left > 0) {
      log::Write(Level::kWarning, "giving up on unfinished calls", {{"calls", left}});
    }
    engine_.Close({Reason::kShuttingDown, "the server shut down before the call was done"});
    many_streams_.Stop();
    const Time flushed = Now() + kFlushTime;
    for (Listener& listener : listeners_) listener.Shutdown(flushed);
    log::Write(Level::kInfo, "stopped");
  }

  const Config& config_;
  Descriptor signals_;
  Descriptor wake_{CheckSystem(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")};
  Gate gate_;
  Metrics metrics_;
  Refusals refusals_{metrics_};
  Telemetry telemetry_;
  Admission admission_;
  Programs programs_{Limits::kProgramCacheBytes};
  Mover mover_;
  Engine engine_;
  Watchdog watchdog_{config_.limits.transfer_timeout, refusals_};
  Intake intake_{config_.limits};
  ManyStreams many_streams_{config_.limits, config_.max_connection_age};
  std::unique_ptr<LocalSocket> local_socket_;
  Service service_;
  std::shared_ptr<void> exposer_;
  std::mutex starting_;  // A call may arrive before its listener is in the list.
  std::vector<Listener> listeners_;

  HealthJudge judge_{Now()};
  Health health_;
  std::atomic<bool> ready_ = false;
  bool stopping_ = false;
  Time next_reload_;
};

}  // namespace

bool Serve(Config config) {
  FitFileSizeLimit(config.limits);
  const Inventory inventory = TakeInventory(config);
  EngineOptions options = ChooseDevices(config, inventory);
  options.post = Post;
  if (!inventory.why_no_gpu.empty()) {
    log::Write(Level::kWarning, "no GPU, so the CPU serves", {{"why", inventory.why_no_gpu}});
  }
  RaiseDescriptorLimit();
  return Server(config, options, TakeStopSignals()).Run();
}

}  // namespace linalgd
