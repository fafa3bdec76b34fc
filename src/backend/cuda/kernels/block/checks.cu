// Runs the checks, with some lanes of a warp, a block or a cluster for each matrix. One kernel
// serves every operation and type. A second is for float32 alone, which has the most entries to a
// byte, and gains a sixth from the registers that wider types would take.
#include <algorithm>
#include <bit>
#include <functional>
#include <map>

#include "backend/blas_types.h"
#include "backend/checks/examine.h"
#include "backend/cuda/kernels/checks.h"
#include "backend/cuda/kernels/common/cluster.cuh"
#include "backend/cuda/kernels/common/warp.cuh"
#include "backend/cuda/kernels/mixed.h"

namespace linalgd::cuda {
namespace {

using checks::Number;
using checks::Verdict;

// With more, a thread has too few registers, and what it spills is more than it reads.
constexpr int kMostThreads = 512;
constexpr int kWarpLog = 5;
constexpr int64_t kMostPrefetchedBytes = 64 << 10;

// The parts of a team's sum, at the start of shared memory.
struct alignas(16) Parts {
  double of_warps[kMostThreads / kWarp];
  double* of_blocks;  // In device memory.

  __device__ static Parts& Own() { return *reinterpret_cast<Parts*>(DynamicShared()); }
};
constexpr int kSumBytes = sizeof(Parts);

template <bool kFloats>
struct Team {
  static constexpr bool kReadsOnlyFloats = kFloats;

  int lane;
  int size;

  __device__ int log() const { return 31 - __clz(size); }
  __device__ bool is_cluster() const { return !kFloats && size > kMostThreads; }
  __device__ void Sync() const {
    if (is_cluster()) return SyncCluster();
    size > kWarp ? __syncthreads() : __syncwarp();
  }
  __device__ bool AnyInStep(bool condition) const { return __any_sync(kWholeWarp, condition) != 0; }

  // Lanes of a warp share a line where there are threads to spare, or it is long enough to pay for
  // adding up their parts. Either way, neighbours read what lies side by side.
  __device__ checks::Sharing Share(int lines, int length, bool by_rows, int widest) const {
    constexpr unsigned kFewestSteps = 4;
    if (size == 1) return {};
    const int warp_log = min(log(), kWarpLog);
    const int to_spare = log() - (32 - __clz(lines - 1));
    const int to_read = min(31 - __clz(length / kFewestSteps), widest);
    const int share = max(min(max(to_spare, to_read), warp_log), 0);
    if (by_rows) return {lane >> share, size >> share, lane & ((1 << share) - 1), share, 1};
    const int apart_log = warp_log - share;
    const int line = ((lane >> kWarpLog) << apart_log) + (lane & ((1 << apart_log) - 1));
    return {line, size >> share, (lane % kWarp) >> apart_log, share, 1 << apart_log};
  }

  template <class V, int N>
  __device__ void SumOfShare(V (&sums)[N], const checks::Sharing& sharing) const {
#pragma unroll 1
    for (int distance = sharing.apart; distance < sharing.apart << sharing.log; distance *= 2) {
      const auto exchange = [&](unsigned word) {
        return __shfl_xor_sync(kWholeWarp, word, distance);
      };
#pragma unroll
      for (V& sum : sums) sum = sum + Shuffle(sum, exchange);
    }
  }

  __device__ double Sum(double value) const {
    double sum[] = {value};
    __syncwarp();
    SumOfShare(sum, {.log = min(log(), kWarpLog)});
    if (size <= kWarp) return sum[0];
    Parts& parts = Parts::Own();
    const int block_log = 31 - __clz(blockDim.x);
    if (lane % kWarp == 0) parts.of_warps[threadIdx.x / kWarp] = sum[0];
    __syncthreads();
    sum[0] = parts.of_warps[lane & ((blockDim.x / kWarp) - 1)];
    SumOfShare(sum, {.log = block_log - kWarpLog});
    if (is_cluster()) {
      if (threadIdx.x == 0) parts.of_blocks[RankInCluster()] = sum[0];
      SyncCluster();
      sum[0] = 0;
#pragma unroll 1
      for (int rank = 0; rank < ClusterSize(); ++rank) sum[0] += parts.of_blocks[rank];
    }
    Sync();
    return sum[0];
  }
};

struct Layout {
  int team_log;
  int room;         // The entries of a team's vectors.
  Number* spilled;  // Where each block's probe and rooms lie, unless they fit in shared memory.
  double* parts;    // Of each cluster's sums.
  Verdict* verdicts;
  int32_t* doubt;
  int64_t first;             // The launch's first item.
  int prefetched[kTensors];  // The bytes of each tensor that a block asks for ahead.
};

// Starts bringing a line to the second-level cache.
__device__ void Prefetch([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

// A check reads its tensors one after another. This spares it the waits for memory.
__device__ void PrefetchBytes(const std::byte* first, int bytes) {
  constexpr int kLine = 128;
#pragma unroll 1
  for (int offset = threadIdx.x * kLine; offset < bytes; offset += blockDim.x * kLine) {
    Prefetch(first + offset);
  }
}

__device__ void PrefetchItems(const checks::Exam& exam, const Layout& layout, int64_t first) {
#pragma unroll
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    const checks::Exam::Tensor& t = exam.tensors[tensor];
    PrefetchBytes(t.data + (first * t.matrix_bytes), layout.prefetched[tensor]);
  }
}

template <bool kFloats>
__global__ void __launch_bounds__(kMostThreads)
    ChecksKernel(const LINALGD_GRID_CONSTANT checks::Exam exam, const Layout layout) {
  const int teams = blockDim.x >> layout.team_log;
  const int own = threadIdx.x >> layout.team_log;
  // A cluster is one team, which takes the place of a block.
  const int before = kFloats ? 0 : RankInCluster() * kMostThreads;
  const int blocks = kFloats ? 1 : ClusterSize();
  const Team<kFloats> team{before + static_cast<int>(threadIdx.x) - (own << layout.team_log),
                           blocks << layout.team_log};
  const int64_t block = kFloats ? blockIdx.x : ClusterNumber();
  const int64_t first = layout.first + (block * teams);
  if (first + teams <= exam.items) PrefetchItems(exam, layout, first);
  Number* probe = layout.spilled != nullptr
                      ? layout.spilled + (block * (exam.longest + (int64_t{teams} * layout.room)))
                      : reinterpret_cast<Number*>(DynamicShared() + kSumBytes);
  Number* room = probe + exam.longest + (int64_t{own} * layout.room);
#pragma unroll 1
  for (int k = before + threadIdx.x; k < exam.longest; k += blocks * blockDim.x) {
    probe[k] = checks::ProbeEntry(exam.seed, k);
  }
  if (team.is_cluster()) {
    if (threadIdx.x == 0) Parts::Own().of_blocks = layout.parts + (block * kLargestCluster);
    SyncCluster();
  }
  __syncthreads();
  // A team beyond the end repeats the last matrix, to stay in step.
  const int64_t item = min(first + own, exam.items - 1);
  const Verdict verdict = checks::Examine(team, exam, item * exam.stride, probe, room);
  if (team.lane != 0) return;
  layout.verdicts[item] = verdict;
  if (verdict != Verdict::kPassed) *layout.doubt = 1;
}

// Shared memory has the sums, then the block's exam, and from here the probe and the room.
constexpr int kItemProbeOffset = kSumBytes + ((sizeof(checks::Exam) + 15) / 16 * 16);

// A block takes one of the `chosen` items.
template <bool kFloats>
__global__ void __launch_bounds__(kMostThreads)
    ItemChecksKernel(const checks::Exam* exams, const ExamItem* items, const int32_t* chosen,
                     Verdict* verdicts, int32_t* doubt) {
  const Team<kFloats> team{static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x)};
  const ExamItem& item = items[chosen[blockIdx.x]];
  auto* words = reinterpret_cast<int64_t*>(DynamicShared() + kSumBytes);
  for (unsigned k = team.lane; k < sizeof(checks::Exam) / sizeof(int64_t); k += team.size)
    words[k] = reinterpret_cast<const int64_t*>(exams + item.exam)[k];
  __syncthreads();
  auto& exam = *reinterpret_cast<checks::Exam*>(DynamicShared() + kSumBytes);
  if (team.lane < kTensors) exam.tensors[team.lane].data += item.starts[team.lane];
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    const checks::Exam::Tensor& t = exams[item.exam].tensors[tensor];
    if (t.matrix_bytes <= kMostPrefetchedBytes)
      PrefetchBytes(t.data + item.starts[tensor], static_cast<int>(t.matrix_bytes));
  }
  auto* probe = reinterpret_cast<Number*>(DynamicShared() + kItemProbeOffset);
#pragma unroll 1
  for (int k = team.lane; k < exam.longest; k += team.size)
    probe[k] = checks::ProbeEntry(exam.seed, k);
  __syncthreads();
  const Verdict verdict = checks::Examine(team, exam, 0, probe, probe + exam.longest);
  if (team.lane != 0) return;
  verdicts[chosen[blockIdx.x]] = verdict;
  if (verdict != Verdict::kPassed) *doubt = 1;
}

bool HasOnlyFloats(const checks::Exam& exam) {
  return std::ranges::all_of(exam.tensors, [](const checks::Exam::Tensor& t) {
    return t.dtype == DType::kFloat32 || t.dtype == DType::kInt32 || t.dtype == DType::kNone;
  });
}

// The threads for a matrix, which are a power of two.
int TeamSize(const checks::Exam& exam, int64_t room_bytes) {
  constexpr int64_t kReadPerThread = 256;
  // With more shared memory than this for each thread, too little is left as a cache.
  constexpr int64_t kRoomPerThread = 272;
  int64_t bytes = 1;
  for (const auto& tensor : exam.tensors) bytes = std::max(bytes, tensor.matrix_bytes);
  const int64_t threads =
      std::max(CeilDiv(bytes, kReadPerThread), CeilDiv(room_bytes, kRoomPerThread));
  return static_cast<int>(std::bit_ceil<uint64_t>(std::min<int64_t>(threads, kMostThreads)));
}

// One block would take a twentieth of the time in which a lone large matrix is decomposed. Other
// checks are rare, and some have a barrier for each column, which costs a cluster more.
bool WantsClusters(const checks::Exam& exam) {
  constexpr int64_t kLeastBytes = 1 << 20;
  constexpr int64_t kMostItems = 16;
  return (exam.op == Op::kEigh || exam.op == Op::kEig || exam.op == Op::kSvd) &&
         exam.tensors[0].matrix_bytes >= kLeastBytes && exam.items <= kMostItems;
}

}  // namespace

std::vector<Verdict> Examine(Context& context, const checks::Exam& exam) {
  constexpr int kFewestThreads = 128;
  constexpr int64_t kMostBlocks = 1 << 20;
  constexpr int64_t kMostSpillingBlocks = 128;
  // An odd number, which spreads neighbouring teams over the banks.
  const int64_t room = (int64_t{exam.vectors} * exam.longest) | 1;
  const int64_t room_bytes = room * int64_t{sizeof(Number)};
  const int size = TeamSize(exam, room_bytes);
  const int teams = size > kWarp ? 1 : kFewestThreads / size;
  const int64_t entries = exam.longest + (teams * room);
  const int64_t bytes = entries * int64_t{sizeof(Number)};
  const bool in_clusters = context.is_hopper() && WantsClusters(exam);
  const bool spills = in_clusters || kSumBytes + bytes > context.shared_bytes();
  const int64_t blocks =
      std::min(CeilDiv(exam.items, teams), spills ? kMostSpillingBlocks : kMostBlocks);
  Layout layout{std::countr_zero<unsigned>(size),
                Narrow(room),
                spills ? NewArray<Number>(context, blocks * entries) : nullptr,
                in_clusters ? NewArray<double>(context, blocks * kLargestCluster) : nullptr,
                NewArray<Verdict>(context, exam.items),
                context.sweep_limit().doubt};
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    const checks::Exam::Tensor& t = exam.tensors[tensor];
    const bool in_one_piece = t.map.is_identity() && exam.stride == 1;
    if (in_one_piece && teams * t.matrix_bytes <= kMostPrefetchedBytes) {
      layout.prefetched[tensor] = Narrow(teams * t.matrix_bytes);
    }
  }
  InChunks(exam.items, blocks * teams, [&](int64_t first, int64_t items) {
    layout.first = first;
    LaunchClusters(context,
                   HasOnlyFloats(exam) && !in_clusters ? ChecksKernel<true> : ChecksKernel<false>,
                   {CeilDiv(items, teams), teams * size, Narrow(kSumBytes + (spills ? 0 : bytes))},
                   in_clusters ? kLargestCluster : 1, exam, layout);
  });
  if (!context.TakeDoubt()) return {};
  std::vector<Verdict> verdicts(exam.items);
  context.Download(verdicts.data(), layout.verdicts, verdicts.size());
  return verdicts;
}

std::vector<Verdict> Examine(Context& context, std::span<const checks::Exam> exams,
                             std::span<const ExamItem> items) {
  struct Teams {
    int64_t bytes = 0;
    std::vector<int32_t> chosen;
  };
  std::map<int, Teams, std::greater<>> by_size;
  Teams spilling;
  std::vector<Teams*> teams_of_exam;
  for (const checks::Exam& exam : exams) {
    const int64_t vector_bytes = exam.longest * int64_t{sizeof(Number)};
    const int64_t bytes = kItemProbeOffset + ((1 + exam.vectors) * vector_bytes);
    const int size = std::max(TeamSize(exam, exam.vectors * vector_bytes), +kWarp);
    Teams* teams =
        teams_of_exam.emplace_back(bytes > context.shared_bytes() ? &spilling : &by_size[size]);
    teams->bytes = std::max(teams->bytes, bytes);
  }
  for (int32_t k = 0; k < std::ssize(items); ++k) teams_of_exam[items[k].exam]->chosen.push_back(k);

  const checks::Exam* exam_table = NewTable(context, exams);
  const ExamItem* item_table = NewTable(context, items);
  Verdict* found = NewArray<Verdict>(context, std::ssize(items));
  for (const auto& [size, teams] : by_size) {
    Launch(context, HasOnlyFloats(exams[0]) ? ItemChecksKernel<true> : ItemChecksKernel<false>,
           {std::ssize(teams.chosen), size, Narrow(teams.bytes)}, exam_table, item_table,
           NewTable<int32_t>(context, teams.chosen), found, context.sweep_limit().doubt);
  }
  std::vector<Verdict> verdicts(items.size(), Verdict::kPassed);
  if (context.TakeDoubt()) context.Download(verdicts.data(), found, verdicts.size());
  for (const int32_t k : spilling.chosen) {
    checks::Exam own = exams[items[k].exam];
    for (int tensor = 0; tensor < kTensors; ++tensor)
      own.tensors[tensor].data += items[k].starts.at(tensor);
    const std::vector<Verdict> alone = Examine(context, own);
    verdicts[k] = alone.empty() ? Verdict::kPassed : alone[0];
  }
  return verdicts;
}

}  // namespace linalgd::cuda
