// What a worker asks of a device. The CPU and the CUDA backend each implement it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/checking.h"
#include "core/fault.h"
#include "core/problem.h"

namespace linalgd {

class Mix;

enum class Trouble : uint8_t {
  kBadCall,      // This call failed, and the device is sound.
  kBadIndex,     // An index among the call's operands is out of range.
  kOutOfMemory,  // A smaller call may succeed.
  kLostContext,  // Every later call would fail: the process must end.
  kBadHardware,  // As kLostContext, and the card is to blame.
};

class BackendError : public std::runtime_error {
 public:
  BackendError(Trouble trouble, const std::string& message, Fault fault = Fault::kDeviceFault)
      : runtime_error(message), trouble_(trouble), fault_(fault) {}

  Trouble trouble() const { return trouble_; }
  bool fatal() const { return trouble_ >= Trouble::kLostContext; }
  Fault fault() const { return fault_; }  // Meaningful if fatal().

 private:
  Trouble trouble_;
  Fault fault_;
};

// Where a problem's tensors are. Operands are never written.
struct Buffers {
  PerTensor<std::byte*> tensors{};  // In host memory.
  // All of them lie in memory that Backend::Pin() took.
  bool pinned = false;
  // Places from Backend::Allocate(), where there are any. An operand is read from there. An output
  // is written there, and to the host as well unless it `stays`.
  PerTensor<std::byte*> on_device{};
  PerTensor<bool> stays{};
  // If the problem is a flat batch of mixed sizes, where its items lie. Findings then count those.
  const Mix* mix = nullptr;
};

// How a problem is to be run.
struct Attempt {
  Checking checking;
  bool fallback = false;  // A GPU leaves its fast paths out.
  bool corrupt = false;   // One entry is spoilt before the check.
  bool may_lag = false;   // If all is well, Run() need not wait for the device.
};

// Places in a batch, in ascending order.
using Indices = std::vector<int64_t>;

struct Findings {
  bool checked_all = false;
  Indices missed;
  Indices uncheckable;
  Indices unsolved;         // A GPU has no path that converges on them.
  int64_t fallbacks = 0;    // Matrices that a fast path handed to the fallback path.
  bool repeatable = false;  // Only our own kernels ran, so a sound device gives these bits again.
};

// One thread's share of a device. Lanes run side by side.
class Lane {
 public:
  virtual ~Lane() = default;

  // Writes every byte of the outputs and of `info`. When it returns or throws a BackendError that
  // is not fatal, the device no longer touches the buffers. After an attempt that lags, that holds
  // only once a later one that does not, or Wait(), has returned. A lane works in order.
  virtual Findings Run(const Problem& problem, const Buffers& buffers, const Attempt& attempt) = 0;
  virtual void Wait() {}
  // These copy to and from memory from Backend::Allocate(), and wait for that.
  virtual void Fill(std::byte* /*device*/, std::span<const std::byte> /*host*/) {}
  virtual void Fetch(std::span<std::byte> /*host*/, const std::byte* /*device*/) {}
  // Causes a real device fault, and so throws. Does nothing on a device that has none.
  virtual void Inject(Injection /*injection*/) {}
};

struct MemoryUse {
  int64_t total = 0;
  int64_t used = 0;
};

struct BackendInfo {
  int lanes = 1;
  std::string model;
  std::string driver;
  std::string libraries;
  bool is_gpu = false;
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual BackendInfo info() const = 0;
  virtual std::unique_ptr<Lane> MakeLane() = 0;

  // Whether Pin() takes memory that is mapped without the right to write.
  virtual bool pins_read_only() const { return true; }
  // Makes host memory quick for the device to reach. False means that it stays ordinary memory,
  // which works too. What was pinned must be unpinned before it is unmapped.
  virtual bool Pin(std::span<std::byte> /*memory*/, bool /*read_only*/) { return false; }
  virtual void Unpin(std::byte* /*memory*/) noexcept {}

  // Device memory that outlasts a job. Null if there is no room, or the device has no memory of its
  // own. No lane may be using it when it is freed.
  virtual std::shared_ptr<std::byte> Allocate(int64_t /*bytes*/) { return nullptr; }
  // Hands cached device memory back to the driver.
  virtual void ReleaseCache() {}
  virtual MemoryUse memory_use() { return {}; }
};

struct BackendOptions {
  std::string uuid;  // Which GPU; the first if empty.
  int threads = 1;   // For the CPU.
  // Fills scratch memory with NaN before each use, so that tests notice a read of stale bytes.
  bool dirty_scratch = false;
  // After this many sweeps for each row, a GPU's iteration leaves a matrix to the fallback path.
  // Two are usual.
  int sweeps_per_row = 30;
  // If not 0, a GPU's blocks get no more shared memory than this, as on a smaller card.
  int most_shared_bytes = 0;
};

// LAPACK on the host. Every worker has it, since it has the last word on a matrix.
std::unique_ptr<Backend> MakeCpuBackend(const BackendOptions& options);

// The program's own backend. These throw std::runtime_error with a message that gives the cause and
// the cure.
std::unique_ptr<Backend> MakeBackend(const BackendOptions& options);
// Lines of tab-separated fields: `driver`, `runtime` and `libraries` with their versions, then
// `device INDEX UUID MODEL` for each GPU, with `exclusive` after it if it allows only one process.
std::string ListDevices();

}  // namespace linalgd
