// Runs the checks, with some lanes of a warp or a block for each matrix. One kernel serves every
// operation and type, since a check is bound by reading.
#include <algorithm>
#include <bit>

#include "backend/blas_types.h"
#include "backend/checks/examine.h"
#include "backend/cuda/kernels/checks.h"
#include "backend/cuda/kernels/common/warp.cuh"

namespace linalgd::cuda {
namespace {

using checks::Number;
using checks::Verdict;

constexpr int kMostThreads = 1024;
constexpr int kSumBytes = kMostThreads / kWarp * sizeof(double);

struct Team {
  int lane;
  int size;

  __device__ void Sync() const { size > kWarp ? __syncthreads() : __syncwarp(); }
  __device__ bool AnyInStep(bool condition) const { return __any_sync(kWholeWarp, condition) != 0; }

  // Threads share a row where there are more of them than rows, and where a row lies in one piece
  // and is long enough to pay for adding up their parts.
  __device__ int ShareLog(const checks::View& m) const {
    constexpr int kShortestPart = 8;
    const int size_log = 31 - __clz(size);
    const int to_spare = size_log - (32 - __clz(m.rows - 1));
    const int for_reading = m.col_step == 1 ? 31 - __clz(m.cols / kShortestPart) : 0;
    return max(min(min(max(to_spare, for_reading), size_log), 5), 0);
  }

  template <class V>
  __device__ V SumOfShare(V value, int share_log) const {
#pragma unroll 1
    for (int distance = 1; distance < 1 << share_log; distance *= 2) {
      value = value + Shuffle(value, [&](unsigned word) {
                return __shfl_xor_sync(kWholeWarp, word, distance);
              });
    }
    return value;
  }

  __device__ double Sum(double value) const {
    const int size_log = 31 - __clz(size);
    __syncwarp();
    value = SumOfShare(value, min(size_log, 5));
    if (size <= kWarp) return value;
    auto* parts = reinterpret_cast<double*>(DynamicShared());
    if (lane % kWarp == 0) parts[lane / kWarp] = value;
    __syncthreads();
    value = SumOfShare(parts[lane & ((size / kWarp) - 1)], size_log - 5);
    __syncthreads();
    return value;
  }
};

struct Layout {
  int team_log;
  int64_t room;     // The entries of a team's vectors.
  Number* spilled;  // Where those lie, unless they fit in shared memory.
  Verdict* verdicts;
  int32_t* doubt;
};

__global__ void __launch_bounds__(kMostThreads)
    ChecksKernel(const LINALGD_GRID_CONSTANT checks::Exam exam, const Layout layout) {
  const int teams = blockDim.x >> layout.team_log;
  const int own = threadIdx.x >> layout.team_log;
  const Team team{static_cast<int>(threadIdx.x) - (own << layout.team_log), 1 << layout.team_log};
  Number* room = layout.spilled != nullptr
                     ? layout.spilled + (((blockIdx.x * teams) + own) * layout.room)
                     : reinterpret_cast<Number*>(DynamicShared() + kSumBytes) + (own * layout.room);
#pragma unroll 1
  for (int64_t first = int64_t{blockIdx.x} * teams; first < exam.items;
       first += int64_t{gridDim.x} * teams) {
    // A team beyond the end repeats the last matrix, to stay in step.
    const int64_t item = min(first + own, exam.items - 1);
    const Verdict verdict = checks::Examine(team, exam, item * exam.stride, room);
    if (team.lane != 0 || item != first + own) continue;
    layout.verdicts[item] = verdict;
    if (verdict != Verdict::kPassed) *layout.doubt = 1;
  }
}

// The threads for a matrix, which are a power of two.
int TeamSize(const checks::Exam& exam, int64_t room_bytes) {
  constexpr int64_t kEntriesPerThread = 32;
  // With more shared memory than this for each thread, too few fit a multiprocessor.
  constexpr int64_t kBytesPerThread = 208;
  int64_t entries = 1;
  for (const auto& tensor : exam.tensors) {
    entries = std::max(entries, int64_t{tensor.rows} * tensor.cols);
  }
  const int64_t threads =
      std::max(CeilDiv(entries, kEntriesPerThread), CeilDiv(room_bytes, kBytesPerThread));
  return static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(threads, kMostThreads)));
}

}  // namespace

std::vector<Verdict> Examine(Context& context, const checks::Exam& exam) {
  constexpr int kFewestThreads = 128;
  constexpr int64_t kMostBlocks = 1 << 20;
  constexpr int64_t kMostSpillingBlocks = 128;
  // An odd number, which spreads neighbouring teams over the banks.
  const int64_t room = (int64_t{checks::kVectors} * exam.longest) | 1;
  const int64_t room_bytes = room * int64_t{sizeof(Number)};
  const int size = TeamSize(exam, room_bytes);
  const int teams = size > kWarp ? 1 : kFewestThreads / size;
  const bool spills = kSumBytes + (teams * room_bytes) > context.shared_bytes();
  const int64_t blocks =
      std::min(CeilDiv(exam.items, teams), spills ? kMostSpillingBlocks : kMostBlocks);
  const Layout layout{std::countr_zero<unsigned>(size), room,
                      spills ? NewArray<Number>(context, blocks * teams * room) : nullptr,
                      NewArray<Verdict>(context, exam.items), context.patience().doubt};
  Launch(context, ChecksKernel,
         {blocks, teams * size, Narrow(kSumBytes + (spills ? 0 : teams * room_bytes))}, exam,
         layout);
  if (!context.TakeDoubt()) return {};
  std::vector<Verdict> verdicts(exam.items);
  context.Download(verdicts.data(), layout.verdicts, verdicts.size());
  return verdicts;
}

}  // namespace linalgd::cuda
