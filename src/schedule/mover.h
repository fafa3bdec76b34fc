// Looks after device tensors. It opens and closes each GPU's memory as its workers come and go, and
// moves tensors to the host when room is wanted and before a drain.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "memory/device_arena.h"
#include "memory/residents.h"
#include "schedule/call.h"
#include "supervise/worker_status.h"

namespace linalgd {

// Thread-safe. It must outlive the calls that it submits, and its destructor waits for them.
class Mover {
 public:
  // What it needs of the engine.
  struct Commands {
    std::function<void(Call)> submit;
    std::function<void(const std::string& device)> drain;
    std::function<void(const std::string& device)> resume;
  };

  // `budget` is for each GPU. 0 stands for three quarters of its memory.
  Mover(std::span<const DeviceSpec> devices, int64_t budget, Arena& arena, DeviceArena& slabs,
        Residents& residents, Commands commands);
  ~Mover();

  // Call it often.
  void Tend(std::span<const WorkerStatus> workers);

  // `device` is a name or a UUID. A GPU is drained once those of its tensors that the host has room
  // for have moved, and until then it IsEmptying().
  void Drain(const std::string& device);
  void Resume(const std::string& device);
  bool IsEmptying(const std::string& device) const;
  // The UUID as the workers give it. Empty unless `device` is one of the server's GPUs.
  std::string UuidOf(const std::string& device) const;

  // One matrix of `problem` has found too little memory on this GPU. Returns whether more is
  // becoming free. Tensors move once for its sake, and if that does not help no more do.
  bool Relieve(const std::string& gpu, const Problem& problem);
  bool IsMovingFrom(const std::string& gpu) const;

 private:
  enum class Phase : uint8_t { kServing, kEmptying, kDrained };
  struct Gpu {
    DeviceSpec device;
    Phase phase = Phase::kServing;
    int64_t total_memory = 0;
    int64_t quarantines = 0;
    std::map<std::string, int64_t> moving;  // The bytes of each handle that is on its way.
    bool move_failed = false;
    Time last_moved;
    std::vector<Kind> relieved;                   // Those for which tensors have just moved.
    std::vector<std::pair<Kind, Time>> hopeless;  // That was in vain, which holds until then.
  };
  struct Moves {
    std::vector<Call> calls;
    int64_t staying_bytes = 0;  // Of the slabs for which the host has no room.
  };

  void Follow(Gpu& gpu, std::span<const WorkerStatus> workers);
  // Chooses tensors until `bytes` are on their way. The caller submits their calls, without the
  // lock.
  Moves PlanMoves(Gpu& gpu, int64_t bytes);
  std::optional<Call> PlanMove(Gpu& gpu, const DeviceTensor& tensor);
  void Submit(std::vector<Call> calls) const;
  void Empty(Gpu& gpu);

  const int64_t budget_;
  Arena& arena_;
  DeviceArena& slabs_;
  Residents& residents_;
  const Commands commands_;

  // Keeps drains and resumes in their order. It is taken first, and held while they are commanded.
  mutable std::mutex commanding_;
  mutable std::mutex mutex_;  // Guards each Gpu but its device. It is never held over a command.
  std::condition_variable moved_;
  std::map<std::string, Gpu> gpus_;  // By UUID. None is added or removed.
};

}  // namespace linalgd
