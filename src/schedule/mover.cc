#include "schedule/mover.h"

#include <algorithm>
#include <utility>

namespace linalgd {
namespace {

using namespace std::chrono_literals;

// Each is a call in the scheduler's queue.
constexpr size_t kMostMovesAtOnce = 64;

// A matrix's workspace is seldom more than so many times its operands and outputs.
constexpr int64_t kMostWorkspace = 8;
// After a move, the workers have let go of its slab by the first of these. A job that fails by the
// second has had all the room that was made for it.
constexpr Duration kFreeingTime = 1s;
constexpr Duration kRetryTime = 10s;
constexpr Duration kHopelessTime = 10min;

}  // namespace

Mover::Mover(std::span<const DeviceSpec> devices, int64_t budget, Arena& arena, DeviceArena& slabs,
             Residents& residents, Commands commands)
    : budget_(budget),
      arena_(arena),
      slabs_(slabs),
      residents_(residents),
      commands_(std::move(commands)) {
  for (const DeviceSpec& device : devices) {
    if (device.processor == Processor::kGpu) gpus_.try_emplace(device.uuid, Gpu{.device = device});
  }
}

Mover::~Mover() {
  std::unique_lock lock(mutex_);
  moved_.wait(lock, [this] {
    return std::ranges::all_of(gpus_, [](const auto& gpu) { return gpu.second.moving.empty(); });
  });
}

void Mover::Tend(std::span<const WorkerStatus> workers) {
  const std::scoped_lock commanding(commanding_);
  for (auto& [uuid, gpu] : gpus_) {
    std::unique_lock lock(mutex_);
    Follow(gpu, workers);
    const int64_t shortfall = slabs_.TakeShortfall(uuid);
    Moves moves = shortfall > 0 ? PlanMoves(gpu, shortfall) : Moves();
    lock.unlock();
    Submit(std::move(moves.calls));
    Empty(gpu);
  }
  slabs_.Trim();
}

// Several workers may share a GPU. A quarantine of all of them says that the card or its memory may
// be bad, and a reset of the card needs the slabs gone.
void Mover::Follow(Gpu& gpu, std::span<const WorkerStatus> workers) {
  const std::string& uuid = gpu.device.uuid;
  bool serves = false;
  std::optional<int64_t> quarantines;
  for (const WorkerStatus& worker : workers) {
    if (worker.device.uuid != uuid) continue;
    serves |= worker.has_slabs && InService(worker.state);
    quarantines = std::min(quarantines.value_or(worker.quarantines), worker.quarantines);
    gpu.total_memory = std::max(gpu.total_memory, worker.total_memory);
  }
  if (quarantines > gpu.quarantines) slabs_.Lose(uuid);
  gpu.quarantines = quarantines.value_or(gpu.quarantines);
  if (serves && gpu.phase == Phase::kServing) {
    slabs_.Open(uuid, budget_ > 0 ? budget_ : gpu.total_memory / 4 * 3);
  } else {
    slabs_.Close(uuid);
  }
}

Mover::Moves Mover::PlanMoves(Gpu& gpu, int64_t bytes) {
  Moves moves;
  for (const auto& [handle, size] : gpu.moving) bytes -= size;
  for (const DeviceTensor& tensor : residents_.On(gpu.device.uuid)) {
    if (bytes <= 0 || gpu.moving.size() >= kMostMovesAtOnce) break;
    const Region& slab = *tensor.tensor.place.region;
    if (gpu.moving.contains(tensor.handle) || slab.segment->is_lost()) continue;
    if (std::optional<Call> call = PlanMove(gpu, tensor)) {
      moves.calls.push_back(*std::move(call));
      gpu.moving.emplace(tensor.handle, slab.size);
      bytes -= slab.size;
    } else {
      moves.staying_bytes += slab.size;
    }
  }
  return moves;
}

std::optional<Call> Mover::PlanMove(Gpu& gpu, const DeviceTensor& tensor) {
  const TensorSpec& spec = tensor.tensor.spec;
  const Grant grant =
      arena_.Reserve({.kept = {{Use::kOutput, Aligned(spec.bytes())}}}, tensor.owner);
  const auto* reservation = std::get_if<Reservation>(&grant);
  if (reservation == nullptr) return std::nullopt;
  const Placement place{reservation->kept[0], 0, std::make_shared<Mirror>(spec.bytes())};
  return Call{.steps = {TransferStep(spec.dtype, spec.bytes(), tensor.tensor.place, place)},
              .gpu = gpu.device.uuid,
              .request_id = "move",
              .finish = [this, &gpu, handle = tensor.handle, place](const Outcome& outcome) {
                if (!outcome.error) residents_.Move(handle, place);
                const std::scoped_lock lock(mutex_);
                gpu.move_failed |= outcome.error.has_value();
                gpu.moving.erase(handle);
                gpu.last_moved = slabs_.now();
                moved_.notify_all();
              }};
}

void Mover::Submit(std::vector<Call> calls) const {
  for (Call& call : calls) commands_.submit(std::move(call));
}

// A slab in use that no handle has belongs to a call that is still making it, or reading what has
// moved. The drain waits for those too.
void Mover::Empty(Gpu& gpu) {
  const std::string& uuid = gpu.device.uuid;
  std::unique_lock lock(mutex_);
  if (gpu.phase != Phase::kEmptying) return;
  Moves moves = gpu.move_failed ? Moves() : PlanMoves(gpu, kNoLimit);
  const bool done =
      gpu.moving.empty() && (gpu.move_failed || slabs_.use()[uuid].used == moves.staying_bytes);
  if (done) gpu.phase = Phase::kDrained;
  lock.unlock();
  Submit(std::move(moves.calls));
  if (done) commands_.drain(uuid);
}

void Mover::Drain(const std::string& device) {
  const std::scoped_lock commanding(commanding_);
  const auto found = gpus_.find(UuidOf(device));
  if (found == gpus_.end()) {
    commands_.drain(device);
    return;
  }
  Gpu& gpu = found->second;
  std::unique_lock lock(mutex_);
  if (gpu.phase != Phase::kServing) return;
  gpu.phase = Phase::kEmptying;
  gpu.move_failed = false;
  slabs_.Close(found->first);
  lock.unlock();
  Empty(gpu);
}

void Mover::Resume(const std::string& device) {
  const std::scoped_lock commanding(commanding_);
  commands_.resume(device);
  const std::scoped_lock lock(mutex_);
  if (const auto found = gpus_.find(UuidOf(device)); found != gpus_.end())
    found->second.phase = Phase::kServing;
}

bool Mover::IsEmptying(const std::string& device) const {
  const auto found = gpus_.find(UuidOf(device));
  const std::scoped_lock commanding(commanding_);
  const std::scoped_lock lock(mutex_);
  return found != gpus_.end() && found->second.phase == Phase::kEmptying;
}

std::string Mover::UuidOf(const std::string& device) const {
  for (const auto& [uuid, gpu] : gpus_) {
    if (gpu.device.IsCalled(device)) return uuid;
  }
  return "";
}

bool Mover::Relieve(const std::string& gpu, const Problem& problem) {
  const auto found = gpus_.find(gpu);
  if (found == gpus_.end()) return false;
  Gpu& full = found->second;
  const Time now = slabs_.now();
  const int64_t bytes = Slice(problem, 0, 1).problem.bytes();
  std::unique_lock lock(mutex_);
  std::erase_if(full.hopeless, [&](const auto& entry) { return entry.second <= now; });
  const auto is_same = [&](const auto& entry) { return entry.first == problem.kind; };
  if (bytes > full.total_memory || std::ranges::any_of(full.hopeless, is_same)) return false;
  if (!full.moving.empty() || now < full.last_moved + kFreeingTime) return true;
  if (now >= full.last_moved + kRetryTime) full.relieved.clear();
  if (std::erase(full.relieved, problem.kind) > 0) {
    full.hopeless.emplace_back(problem.kind, now + kHopelessTime);
    return false;
  }

  const int64_t held = slabs_.use()[gpu].held;
  if (held == 0) return false;
  if (slabs_.Squeeze(gpu, 0.5) > 0) return true;
  Moves moves = PlanMoves(full, std::max(held / 2, kMostWorkspace * bytes));
  if (moves.calls.empty()) return false;
  full.relieved.push_back(problem.kind);
  lock.unlock();
  Submit(std::move(moves.calls));
  return true;
}

bool Mover::IsMovingFrom(const std::string& gpu) const {
  const auto found = gpus_.find(gpu);
  const std::scoped_lock lock(mutex_);
  return found != gpus_.end() && !found->second.moving.empty();
}

}  // namespace linalgd
