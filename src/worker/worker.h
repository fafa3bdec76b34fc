// A worker process: a thread for each lane, and one for heartbeats. The lanes take turns to read
// the socket, and each runs the job that it has read, so no job is handed between threads.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "backend/backend.h"
#include "base/clock.h"
#include "ipc/messages.h"
#include "ipc/socket.h"
#include "worker/pinned.h"
#include "worker/runner.h"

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

  struct Assignment {
    ipc::Job job;
    Segments segments;  // Kept mapped while it runs.
  };

  void Start(const BackendOptions& options);
  [[noreturn]] void Beat(Duration interval);
  [[noreturn]] void ServeLane(Lane& lane);
  Assignment NextAssignment();
  // `done` says how far it got, even if this throws.
  void Execute(Lane& lane, Runner& runner, const Assignment& assignment, ipc::Done& done);
  Orders OrdersOf(const ipc::JobHeader& job, uint32_t step);
  static Buffers BuffersOf(const ipc::JobPiece& piece, const Segments& segments);
  void Probe(Lane& lane);
  void SampleMemory();
  void Send(const ipc::ToServer& message) const;
  [[noreturn]] void Die(Fault fault, std::string_view detail) const;

  ipc::Socket socket_;
  const Duration spin_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Backend> cpu_;  // Beside a GPU, for the matrices that it gets wrong.
  std::vector<std::unique_ptr<Lane>> lanes_;
  DeviceTurns turns_;
  std::unique_ptr<DeviceCache> cache_;

  std::atomic<bool> corrupt_ = false;  // An injected corruption spoils its known-answer tests.

  std::mutex reading_;  // Guards reads of the socket, and `segments_`.
  Segments segments_;

  // The heartbeat thread must never wait for the driver, so it reads these.
  std::atomic<int64_t> total_memory_ = 0;
  std::atomic<int64_t> used_memory_ = 0;
  std::atomic<Time> sampled_{};
};

}  // namespace linalgd
