// A task takes the first of these paths that suits it, and any matrix that one gives up on takes
// the next: a fused kernel; the shared routine on our kernels and the libraries; the same with
// every iteration left to cuSOLVER.
#include "backend/cuda/paths.h"

#include <algorithm>
#include <vector>

#include "backend/cuda/fused.h"
#include "backend/cuda/kernels/composed.h"

namespace linalgd::cuda {
namespace {

bool HasEmptyTensor(const Task& task) {
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    if (task.Has(tensor) && task.count() * task.spec(tensor).bytes() == 0) return true;
  }
  return false;
}

bool MayGiveUp(Op op) {
  return std::ranges::count(std::array{Op::kEigh, Op::kEigvalsh, Op::kEig, Op::kEigvals, Op::kSvd,
                                       Op::kSvdvals, Op::kPinv, Op::kLstsq},
                            op) > 0;
}

// Runs the doubtful matrices again, as a batch of their own, so that the others keep their bits.
// Returns how many there were.
int64_t RunDoubtful(Context& context, const Kind& kind, const Task& task) {
  std::vector<int32_t> info(task.count());
  context.Download(info.data(), task.info().data, info.size() * sizeof(int32_t));
  std::vector<int32_t> chosen;
  for (int32_t b = 0; b < std::ssize(info); ++b) {
    if (info[b] == kInfoDoubtful) chosen.push_back(b);
  }
  if (!chosen.empty()) RunComposedOn(context, kind, task, chosen);
  return std::ssize(chosen);
}

}  // namespace

void Enqueue(Context& context, const Problem& problem, const PerTensor<std::byte*>& tensors) {
  context.sturdy = false;
  const Task task = MakeTask(context, problem, tensors);
  const bool fused =
      !HasEmptyTensor(task) && (TryFusedDirect(context, task) || TryFusedOrthogonal(context, task));
  if (!fused) RunComposed(context, task);
  if (!MayGiveUp(task.op()) || !context.TakeDoubt()) return;
  // The fused least squares doubts a rank, which is no failure to converge.
  if (fused && task.op() == Op::kLstsq) {
    RunDoubtful(context, problem.kind, task);
    if (!context.TakeDoubt()) return;
  }
  context.sturdy = true;
  context.fallbacks += RunDoubtful(context, problem.kind, task);
}

}  // namespace linalgd::cuda
