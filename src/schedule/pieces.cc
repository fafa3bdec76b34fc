#include "schedule/pieces.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ipc/messages.h"
#include "ops/mixed.h"

namespace linalgd {
namespace {

using Size = PieceSize;

constexpr double kMiB = 1 << 20;

// Large enough to hide the cost of a job, and small enough to overlap copies with computing, to
// spread over workers and lanes, and to let other calls in between.
constexpr Size kGpuPiece{16 * kMiB, 0.05};
constexpr Size kCpuPiece{1 * kMiB, 0.02};
constexpr Size kSmallCall{kMiB / 4, 0.001};
constexpr Size kMergedJob{ipc::kMostMergedBytes, 0.005};
// Steps of a pipeline that share a job. Small ones take the lane that is kept for small calls.
constexpr double kGpuRunSeconds = kGpuPiece.seconds;
constexpr double kCpuRunSeconds = 0.01;
constexpr double kSmallRunSeconds = kMergedJob.seconds;

// Only large matrices make a piece this much longer than is aimed at.
constexpr double kLongPieceSeconds = 0.1;

// Bytes that stay on the device have no copy to overlap, so they make a piece up to this much
// larger.
constexpr double kMostMirroredGrowth = 8;
// Those that lie only there never cross. What bounds such a piece is its workspace.
constexpr double kMostDeviceGrowth = 64;
// They cost this share of the time that they would take to cross.
constexpr double kDeviceTimeShare = 0.01;

// A GPU sorts items of mixed sizes into several batches, each of which shall fill it.
constexpr double kMixedGrowth = 4;

// Batched GPU routines take about as long for one matrix as for one on each multiprocessor.
constexpr double kGpuMatrices = 128;
// What a library would take one by one, our stages take together up to this order. Fewer matrices
// keep such a piece, and the time that it is allowed, within bounds.
constexpr int64_t kLargestStagedOrder = 1024;
constexpr double kStagedMatrices = 16;
constexpr double kLargestGpuPieceBytes = 512 * kMiB;

// Each piece moves and factors a shared matrix anew, which shall be a small part of its work.
constexpr double kWorkPerSharedMatrix = 8;

// An overrun kills a worker, so the margin is wide: estimates are rough, libraries load kernels on
// first use, memory has to be pinned, and the device may be shared.
constexpr double kBaseAllowanceSeconds = 15;
constexpr double kAllowanceFactor = 50;

Size SizeOf(const Cost& cost, const Problem& problem, Processor processor) {
  return {static_cast<double>(problem.bytes()), EstimateSeconds(cost, problem, processor)};
}

// What a step's estimate has too much, since it takes every byte to cross.
double SecondsSaved(int64_t device_bytes, Processor processor) {
  return processor == Processor::kGpu ? (1 - kDeviceTimeShare) * SecondsToCross(device_bytes) : 0;
}

// Most operations have launches of their own for each shape of a batch of mixed sizes.
double SecondsForShapes(const Plan& plan, Processor processor) {
  constexpr double kSecondsEach = 50e-6;
  if (!plan.mix || processor != Processor::kGpu) return 0;
  const int64_t shapes = std::min<int64_t>(std::ssize(plan.mix->shapes()), ipc::kMostShapes);
  return kSecondsEach * static_cast<double>(shapes);
}

double GpuMatricesAtOnce(const Plan& plan) {
  if (plan.cost.gpu_loop_seconds == 0) return kGpuMatrices;
  const MatrixSpec& first = plan.LongestShape()[0];
  return std::min(first.rows, first.cols) <= kLargestStagedOrder ? kStagedMatrices : 1;
}

bool Within(Size size, Size limit) {
  return size.bytes <= limit.bytes && size.seconds <= limit.seconds;
}

Size SizeOfItem(const Plan& plan, size_t shape, Processor processor) {
  return SizeOf(plan.item_costs[shape],
                DenseProblem(plan.problem.kind, plan.mix->shapes()[shape], 1), processor);
}

// What `limit` average matrices have.
Size ShareOf(const Plan& plan, int64_t limit, Processor processor) {
  const Size whole = SizeOf(plan.cost, plan.problem, processor);
  const double share = static_cast<double>(limit) / static_cast<double>(plan.count());
  return {whole.bytes * share, whole.seconds * share};
}

int64_t CountItems(const Plan& plan, int64_t begin, int64_t open, int64_t limit) {
  // The CPU's estimate follows the arithmetic most closely.
  const Size share = ShareOf(plan, limit, Processor::kCpu);
  std::vector<std::optional<Size>> sizes(plan.mix->shapes().size());
  Size total{};
  int64_t shapes = 0;
  int64_t count = 0;
  for (const uint16_t shape : plan.mix->items().subspan(begin, std::min(open, ipc::kMostItems))) {
    std::optional<Size>& own = sizes[shape];
    if (!own) {
      if (++shapes > ipc::kMostShapes) break;
      own = SizeOfItem(plan, shape, Processor::kCpu);
    }
    total = {total.bytes + own->bytes, total.seconds + own->seconds};
    if (count > 0 && limit < plan.count() && !Within(total, share)) break;
    ++count;
  }
  return count;
}

}  // namespace

int64_t PieceLimit(const Plan& plan, Processor processor, int64_t mirrored_bytes,
                   int64_t device_bytes) {
  const Problem& problem = plan.problem;
  const auto count = static_cast<double>(plan.count());
  const Size whole = SizeOf(plan.cost, problem, processor);
  Size target = processor == Processor::kGpu ? kGpuPiece : kCpuPiece;
  if (processor == Processor::kGpu) {
    const double crossing = whole.bytes - static_cast<double>(mirrored_bytes + device_bytes);
    target.bytes *= std::min(whole.bytes / std::max(crossing, 1.0),
                             device_bytes > 0 ? kMostDeviceGrowth : kMostMirroredGrowth);
    if (plan.mix) target.bytes = std::max(target.bytes, kMixedGrowth * kGpuPiece.bytes);
  }
  if (problem.broadcasts()) {
    const Size one = SizeOf(plan.cost, Slice(problem, 0, 1).problem, processor);
    target = {
        std::max(target.bytes, kWorkPerSharedMatrix * (one.bytes - (whole.bytes / count))),
        std::max(target.seconds, kWorkPerSharedMatrix * (one.seconds - (whole.seconds / count)))};
  }
  const double seconds = whole.seconds - SecondsSaved(device_bytes, processor);
  double limit = count * std::min(target.bytes / whole.bytes, target.seconds / seconds);
  if (processor == Processor::kGpu) {
    limit = std::max(
        limit, std::min(GpuMatricesAtOnce(plan), count * kLargestGpuPieceBytes / whole.bytes));
  }
  return static_cast<int64_t>(std::clamp(limit, 1.0, count));
}

int64_t PieceLimit(const PlacedStep& step, Processor processor) {
  return PieceLimit(*step.plan, processor, step.mirrored_bytes(), step.device_bytes());
}

int64_t CountPiece(const Plan& plan, int64_t begin, int64_t open, int64_t limit) {
  if (plan.mix) return CountItems(plan, begin, open, limit);
  return Slice(plan.problem, begin, std::min(open, limit)).problem.batch.count();
}

PlannedPiece PieceOf(const Plan& plan, int64_t begin, int64_t count) {
  if (!plan.mix) return {Slice(plan.problem, begin, count), plan.cost};
  Mix items = plan.mix->Slice(begin, count);
  const Piece piece{items.Flat(plan.problem.kind), plan.mix->StartOf(begin)};
  return {piece, CostOfItems(plan, begin, count), std::move(items)};
}

PieceSize LargestPiece(const Plan& plan, int64_t limit, Processor processor) {
  if (!plan.mix) return SizeOf(plan.cost, Slice(plan.problem, 0, limit).problem, processor);
  Size largest = ShareOf(plan, limit, processor);
  for (const size_t shape : plan.heaviest_shapes) {
    const Size one = SizeOfItem(plan, shape, processor);
    largest = {std::max(largest.bytes, one.bytes), std::max(largest.seconds, one.seconds)};
  }
  return largest;
}

bool IsSmall(const Plan& plan, Processor processor) {
  Size size = SizeOf(plan.cost, plan.problem, processor);
  size.seconds += SecondsForShapes(plan, processor);
  return Within(size, kSmallCall);
}

bool HasLongPieces(const Plan& plan, Processor processor) {
  const Size largest = LargestPiece(plan, PieceLimit(plan, processor), processor);
  return largest.seconds + SecondsForShapes(plan, processor) > kLongPieceSeconds;
}

bool FitsOneJob(const Cost& cost, const Problem& merged, Processor processor) {
  return Within(SizeOf(cost, merged, processor), kMergedJob);
}

size_t CountLaterSteps(std::span<const PlacedStep> steps, Processor processor, bool small) {
  const double long_run = processor == Processor::kGpu ? kGpuRunSeconds : kCpuRunSeconds;
  double seconds = 0;
  size_t count = 0;
  for (const PlacedStep& step : steps.first(std::min(steps.size(), ipc::kMostLaterSteps + 1))) {
    const Plan& plan = *step.plan;
    if (plan.mix) break;  // Its items need the room in the packet.
    const Size size = SizeOf(plan.cost, plan.problem, processor);
    seconds += size.seconds - SecondsSaved(step.device_bytes(), processor);
    if (seconds > (small ? kSmallRunSeconds : long_run)) break;
    if (!Within(size, kSmallCall) &&
        (small || PieceLimit(step, processor) < plan.problem.batch.count())) {
      break;
    }
    ++count;
  }
  return std::max<size_t>(count, 1) - 1;
}

Duration Allowance(const Cost& cost, const Problem& piece, Processor processor, Duration ceiling) {
  const double seconds =
      kBaseAllowanceSeconds + (kAllowanceFactor * EstimateSeconds(cost, piece, processor));
  return seconds < ToSeconds(ceiling) ? FromSeconds(seconds) : ceiling;
}

}  // namespace linalgd
