// A worker process: a thread for each lane, and one for heartbeats. Each lane runs the job that it
// has read from the socket, so no job is handed between threads.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "base/clock.h"
#include "ipc/messages.h"
#include "ipc/socket.h"
#include "worker/pinned.h"
#include "worker/runner.h"
#include "worker/slabs.h"

namespace linalgd {

class Worker {
 public:
  // After a job it looks for the next for the time `spin`, before it sleeps.
  Worker(Descriptor socket, Duration spin)
      : socket_(std::move(socket), ipc::Socket::Mode::kBlocking, ipc::kLargestPacket),
        spin_(spin) {}

  // Ends the process when the server goes, or when the device is lost.
  [[noreturn]] void Serve(const BackendOptions& options, Duration heartbeat_interval);

 private:
  using Segments = std::map<ipc::SegmentId, std::shared_ptr<PinnedMemory>>;

  using Slabs = std::map<ipc::SegmentId, std::shared_ptr<Slab>>;

  // Its memory is kept mapped while it runs. What could not be mapped or made is null.
  struct Assignment {
    ipc::Job job;
    Segments segments;
    Slabs slabs;
  };

  void Start(const BackendOptions& options);
  [[noreturn]] void Beat(Duration interval);
  [[noreturn]] void ServeLane(Lane& lane);
  Assignment NextAssignment();
  bool HasMail(int milliseconds) const;
  // Reads what has come, up to the first job.
  std::optional<Assignment> ReadMail();
  Assignment Assign(ipc::Job job) const;
  std::shared_ptr<Slab> Attach(const ipc::AttachSlab& attach, Descriptor file);
  // Maps the job's slabs, and returns those that it writes.
  Slabs ReachSlabs(const Assignment& assignment) const;
  void Answer(Lane& lane, Runner& runner, const Assignment& assignment);
  // `done` says how far it got, even if this throws.
  void Execute(Lane& lane, Runner& runner, const Assignment& assignment, SlabTurns::Turn& turn,
               ipc::Done& done);
  void RunSteps(Runner& runner, const Assignment& assignment, Slabs unopened, SlabTurns::Turn& turn,
                ipc::Done& done);
  Orders OrdersOf(const ipc::JobHeader& job, uint32_t step);
  static Buffers BuffersOf(const ipc::JobPiece& piece, const Assignment& assignment);
  void Probe(Lane& lane);
  void SampleMemory();
  void Send(const ipc::ToServer& message, int passed = -1) const;
  [[noreturn]] void Die(Fault fault, std::string_view detail) const;

  ipc::Socket socket_;
  const Duration spin_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Backend> cpu_;  // Beside a GPU, for the matrices that it gets wrong.
  std::vector<std::unique_ptr<Lane>> lanes_;
  DeviceTurns turns_;
  std::unique_ptr<DeviceCache> cache_;
  std::unique_ptr<SlabDriver> slab_driver_;  // Null unless the device has slabs.
  SlabTurns slab_turns_;

  std::atomic<bool> corrupt_ = false;  // An injected corruption spoils its known-answer tests.

  // One idle lane polls the socket, and one sleeps on it.
  std::mutex polling_;
  std::mutex sleeping_;
  std::mutex reading_;  // Guards reads of the socket, and the next two.
  Segments segments_;
  Slabs slabs_;

  // The heartbeat thread must never wait for the driver, so it reads these.
  std::atomic<int64_t> total_memory_ = 0;
  std::atomic<int64_t> used_memory_ = 0;
  std::atomic<Time> sampled_{};
};

}  // namespace linalgd
