// A task takes the first of these paths that suits it, and any matrix that one gives up on takes
// the next: a fused kernel; the shared routine on our kernels and the libraries; the same with
// every iteration left to cuSOLVER. What is unsolved after that is the host's.
#include "backend/cuda/paths.h"

#include <vector>

#include "backend/checks/inspect.h"
#include "backend/cuda/fused.h"
#include "backend/cuda/kernels/arrays.h"
#include "backend/cuda/kernels/checks.h"
#include "backend/cuda/kernels/composed.h"
#include "backend/cuda/mixed.h"

namespace linalgd::cuda {
namespace {

// A context, as a Device for checks::Inspect.
struct Inspected {
  Context& context;
  bool untrusted;

  void Download(void* to, const void* from, size_t bytes) { context.Download(to, from, bytes); }
  void Upload(void* to, const void* from, size_t bytes) { context.Upload(to, from, bytes); }
  std::vector<checks::Verdict> Examine(const checks::Exam& exam) {
    return cuda::Examine(context, exam);
  }
};

bool HasEmptyTensor(const Task& task) {
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    if (task.Has(tensor) && task.count() * task.spec(tensor).bytes() == 0) return true;
  }
  return false;
}

// Those whose `info` says that an iteration has not converged.
std::vector<int32_t> FindDoubtful(Context& context, const Task& task) {
  std::vector<int32_t> info(task.count());
  context.Download(info.data(), task.info().data, info.size() * sizeof(int32_t));
  // A higher one says that a matrix is not positive definite.
  const bool has_limit = HasSecondCause(task.op());
  std::vector<int32_t> doubtful;
  for (int32_t b = 0; b < std::ssize(info); ++b) {
    if (info[b] > 0 && (!has_limit || info[b] <= task.spec(0).rows)) doubtful.push_back(b);
  }
  return doubtful;
}

// Runs the doubtful matrices again, as a batch of their own, so that the others keep their bits.
// Returns how many there were.
int64_t RunDoubtful(Context& context, const Task& task) {
  const std::vector<int32_t> chosen = FindDoubtful(context, task);
  if (!chosen.empty()) RunComposedOn(context, task, chosen);
  return std::ssize(chosen);
}

// Returns whether that is a fused kernel.
bool TakeFirstPath(Context& context, const Task& task) {
  const bool fused = !context.fallback && !HasEmptyTensor(task) &&
                     (TryFusedDirect(context, task) || TryFusedOrthogonal(context, task));
  if (!fused) RunComposed(context, task);
  return fused;
}

// Returns how many matrices fell back to the last path.
int64_t TakePaths(Context& context, const Task& task) {
  const bool fused = TakeFirstPath(context, task);
  if (!MayGiveUp(task.op()) || !context.TakeDoubt()) return 0;
  // The fused least squares doubts a rank, which is no failure to converge.
  if (fused && task.op() == Op::kLstsq) {
    RunDoubtful(context, task);
    if (!context.TakeDoubt()) return 0;
  }
  context.fallback = context.untrusted = true;
  return RunDoubtful(context, task);
}

}  // namespace

Findings Compute(Context& context, const Problem& problem, const PerTensor<std::byte*>& tensors,
                 const Attempt& attempt) {
  if (problem.kind.op == Op::kArray) {
    RunArrayStep(context, problem, tensors);
    return {};
  }
  context.fallback = context.untrusted = attempt.fallback;
  context.used_library = false;
  const Task task = MakeTask(context, problem, tensors);
  Findings findings{.fallbacks = TakePaths(context, task)};
  findings.repeatable = !context.used_library;
  if (context.untrusted && MayGiveUp(task.op())) {
    const std::vector<int32_t> unsolved = FindDoubtful(context, task);
    findings.unsolved.assign(unsolved.begin(), unsolved.end());
  }
  Inspected device{context, context.untrusted};
  checks::Inspect(device, task, attempt, findings);
  return findings;
}

Findings ComputeStep(Context& context, MapChain& maps, const Problem& problem, const Mix* mix,
                     const PerTensor<std::byte*>& tensors, const Attempt& attempt) {
  const bool is_chained = maps.TryAdd(problem, tensors);
  if (!is_chained || !attempt.may_lag) maps.Launch();
  if (is_chained) return {};
  return mix != nullptr ? ComputeMixed(context, problem.kind, *mix, tensors, attempt)
                        : Compute(context, problem, tensors, attempt);
}

void Queue(Context& context, const Problem& problem, const PerTensor<std::byte*>& tensors) {
  context.fallback = context.untrusted = context.used_library = false;
  TakeFirstPath(context, MakeTask(context, problem, tensors));
}

}  // namespace linalgd::cuda
