#include "backend/backend.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <mutex>
#include <new>
#include <optional>

#include "backend/checks/inspect.h"
#include "backend/cpu/arrays.h"
#include "backend/cpu/device.h"
#include "backend/mixed.h"
#include "backend/routines/families/direct.h"
#include "backend/routines/families/eigen.h"
#include "backend/routines/families/orthogonal.h"
#include "backend/routines/run.h"

namespace linalgd {
namespace cpu {
namespace {

// Lanes spread a batch over the cores, with one thread for each matrix. A lone large matrix would
// leave cores idle, so OpenBLAS may use them all while one runs.
class SharedThreads {
 public:
  explicit SharedThreads(int threads) : threads_(threads) {}

  static bool Suits(const Problem& problem) {
    constexpr int64_t kSmallestOrder = 384;
    const MatrixSpec& a = problem.kind.matrices[0];
    return problem.batch.CountOf(0) == 1 && std::min(a.rows, a.cols) >= kSmallestOrder;
  }

  // The names that std::unique_lock expects.
  void lock() { Count(1); }
  void unlock() { Count(-1); }

 private:
  void Count(int change) {
    const std::scoped_lock guard(mutex_);
    users_ += change;
    // Several large matrices fill the cores by themselves.
    SetLapackThreads(users_ == 1 ? threads_ : 1);
  }

  const int threads_;
  std::mutex mutex_;
  int users_ = 0;
};

// A routine may copy a broadcast operand for each matrix, which the size of a job does not show.
// Beyond this, the worker cuts the job. What one matrix needs is a multiple of its own size.
int64_t MostScratchFor(const Problem& problem) {
  constexpr int64_t kForAnyJob = int64_t{16} << 20;
  constexpr int64_t kForOneMatrix = 16;
  if (problem.batch.count() == 1 || !problem.broadcasts())
    return std::numeric_limits<int64_t>::max();
  return kForAnyJob + (kForOneMatrix * Slice(problem, 0, 1).problem.bytes()) +
         (2 * problem.bytes());
}

class CpuLane : public Lane {
 public:
  CpuLane(SharedThreads& threads, bool dirty_scratch)
      : threads_(threads), dirty_scratch_(dirty_scratch) {}

  Findings Run(const Problem& problem, const Buffers& buffers, const Attempt& attempt) override {
    if (buffers.mix == nullptr) return RunDense(problem, buffers.tensors, attempt);
    return RunMixed(problem.kind, *buffers.mix, buffers.tensors, attempt);
  }

 private:
  // Each item is computed where it lies, together with its neighbours of the same shape.
  Findings RunMixed(const Kind& kind, const Mix& mix, const PerTensor<std::byte*>& whole,
                    const Attempt& attempt) {
    const int64_t spoilt = attempt.corrupt ? ItemToSpoil(mix, attempt.checking.seed) : -1;
    Findings findings{.checked_all = true};
    for (int64_t first = 0, end = 0; first < mix.count(); first = end) {
      while (end < mix.count() && mix.items()[end] == mix.items()[first]) ++end;
      const Problem run = DenseProblem(kind, mix.ShapeOf(first), end - first);
      const PerTensor<std::byte*> tensors = TensorsOf(mix, first, whole);
      if (!HasElements(run.kind.matrices)) {
        std::fill_n(tensors[kInfoTensor], run.BytesOf(kInfoTensor), std::byte{0});
        continue;
      }
      const Findings own = RunDense(
          run, tensors, {.checking = attempt.checking, .corrupt = first <= spoilt && spoilt < end});
      findings.checked_all &= own.checked_all;
      for (const int64_t b : own.missed) findings.missed.push_back(first + b);
      for (const int64_t b : own.uncheckable) findings.uncheckable.push_back(first + b);
    }
    return findings;
  }

  Findings RunDense(const Problem& problem, const PerTensor<std::byte*>& tensors,
                    const Attempt& attempt) {
    std::unique_lock all_threads(threads_, std::defer_lock);
    if (SharedThreads::Suits(problem)) all_threads.lock();
    try {
      Device device(dirty_scratch_, MostScratchFor(problem));
      if (problem.kind.op == Op::kArray) {
        RunArrayStep(std::move(device), problem, tensors);
        return {};
      }
      const Task task = routines::MakeTask(device, problem, tensors);
      routines::Run(device, task);
      Findings findings;
      checks::Inspect(device, task, attempt, findings);
      return findings;
    } catch (const std::bad_alloc&) {
      throw BackendError(Trouble::kOutOfMemory, "the CPU worker is out of memory");
    }
  }

  SharedThreads& threads_;
  bool dirty_scratch_;
};

std::string ProcessorModel() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return std::string(Trim(line.substr(line.find(':') + 1)));
  }
  return "CPU";
}

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(const BackendOptions& options)
      : options_(options), threads_(options.threads) {
    InitializeLapack();
  }

  // Two lanes more than threads, which the scheduler keeps for small calls and short pieces.
  BackendInfo info() const override {
    return {.lanes = options_.threads + 2, .model = ProcessorModel(), .libraries = LapackVersion()};
  }

  std::unique_ptr<Lane> MakeLane() override {
    return std::make_unique<CpuLane>(threads_, options_.dirty_scratch);
  }

 private:
  BackendOptions options_;
  SharedThreads threads_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> MakeCpuBackend(const BackendOptions& options) {
  return std::make_unique<cpu::CpuBackend>(options);
}

}  // namespace linalgd
