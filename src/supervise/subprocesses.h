// The real ProcessHost: worker programs, and the sockets to them. Not thread-safe.
#pragma once

#include <poll.h>

#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "ipc/socket.h"
#include "supervise/child.h"
#include "supervise/supervisor.h"

namespace linalgd {

std::filesystem::path WorkerProgram(const std::filesystem::path& folder, Processor processor);

class Subprocesses : public ProcessHost {
 public:
  using OutputListener = std::function<void(const DeviceSpec&, std::string_view line)>;
  struct JobListeners {
    std::function<void(ProcessId, const ipc::Done&)> done;
    std::function<void(ProcessId, const ipc::Recomputing&)> recomputing;
    std::function<void(ProcessId, const ipc::Missed&)> missed;
  };

  Subprocesses(std::filesystem::path folder, Duration heartbeat_interval, Duration spin,
               OutputListener listener)
      : folder_(std::move(folder)),
        heartbeat_interval_(heartbeat_interval),
        spin_(spin),
        listener_(std::move(listener)) {}
  ~Subprocesses() override { KillAll(); }

  // A worker dies with the thread that spawned it, so one lasting thread must make these calls.
  int Spawn(ProcessId process, const DeviceSpec& device) override;
  void Send(ProcessId process, const ipc::Job& job, const JobMemory& memory) override;
  void Kill(ProcessId process) override;
  void KillAll();

  // Tells the workers to free what passed between the steps of calls that have ended. Or a quick
  // loop of pipelines would hold the memory of many.
  void ForgetPassed();
  bool HasPassing() const;

  // What to poll, and for how long, before the next Deliver(), which alone closes descriptors.
  std::vector<pollfd> Watched() const;
  Duration poll_interval() const;
  // Passes on what the workers have said, and their ends.
  void Deliver(const std::vector<pollfd>& polled, Supervisor& supervisor, const JobListeners& jobs);

 private:
  struct Letter {
    std::string packet;
    std::shared_ptr<Segment> segment;  // Whose descriptor goes with it.
  };

  struct Link {
    ipc::Socket socket;
    std::unique_ptr<Child> child;
    std::deque<Letter> outbox;
    std::map<ipc::SegmentId, std::weak_ptr<Segment>> attached;
    std::map<ipc::MirrorId, std::weak_ptr<Mirror>> mirrored;
    // Those that only pass between the steps of a call.
    std::map<ipc::MirrorId, std::weak_ptr<Mirror>> passing;
    bool connected = true;
    bool killed = false;
  };

  static void Flush(Link& link);
  // A worker has made a slab, or without `made` has lost it.
  static void NoteSlab(const Link& link, ipc::SegmentId id, Descriptor made);
  static void Read(ProcessId process, Link& link, Supervisor& supervisor, const JobListeners& jobs);
  // Tells the workers to let go of the segments and mirrors that the server has dropped.
  void ForgetDropped();
  template <class Message, class Known>
  static void TellOfDropped(Link& link, Known& known);

  std::filesystem::path folder_;
  Duration heartbeat_interval_;
  Duration spin_;
  OutputListener listener_;
  std::map<ProcessId, Link> links_;
  Time next_round_;
};

}  // namespace linalgd
