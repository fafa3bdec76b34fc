// Substitution for a few right-hand sides. Each entry of a triangle is used once for each, so only
// the vector and one block of the diagonal are kept in shared memory.
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/block/team/triangles.cuh"
#include "backend/cuda/kernels/direct.h"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Streamed {
 public:
  static constexpr int kRegisters = kUsualRegisters<T>;
  using Args = SubstitutionArgs<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    room.Place(x_, args.a.rows);
    room.Place(pivots_, args.pivots.rows);
    room.Place(corner_, kWarp, kWarp);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    const Mat<T> a = ViewOf(args.a, team.b);
    const Mat<T> rhs = ViewOf(args.rhs, team.b);
    const Mat<T> out = ViewOf(args.out, team.b);
    const bool pivoted = args.factors == Factors::kLu;
    const bool valid = !pivoted || LoadPivots(team, args);
    const bool plain = args.trans == Transpose::kNo;
#pragma unroll 1
    for (int j = 0; j < rhs.cols; ++j) {
      team.Each(0, a.rows, [&](int i) { x_[i] = Screened(rhs(i, j)); });
      if (pivoted && plain) Permute(team, a.rows, true);
      Solve(team, args, a);
      if (pivoted && !plain) Permute(team, a.rows, false);
      team.Each(0, a.rows, [&](int i) { out(i, j) = x_[i]; });
    }
    if (!args.info) return;

    int distance = 0;  // Of the first zero on the diagonal, from its end.
    team.Each(0, args.unit ? 0 : a.rows, [&](int k) {
      if (a(k, k) == T(0)) distance = max(distance, a.rows - k);
    });
    distance = team.Join(distance, Larger());
    int info = distance == 0 ? 0 : a.rows - distance + 1;
    if (!valid) info = kInfoInvalidPivots;
    if (team.Any(!finite_)) info = kInfoNotFinite;
    StoreInfo(team, args.info, info);
    if (info != 0) Store(team, args.out, true, [](int, int) { return T(0); });
  }

 private:
  // Reads that a thread has in flight.
  static constexpr int kBatch = sizeof(T) < 16 ? 16 : 8;

  __device__ T Screened(T entry) {
    finite_ &= IsFinite(entry);
    return entry;
  }

  // Reads each once, and keeps none that is out of range. Returns whether all are valid.
  template <class Team>
  __device__ bool LoadPivots(Team& team, const Args& args) const {
    const int n = static_cast<int>(args.a.rows);
    bool valid = true;
    team.Each(0, n, [&](int k) {
      const int pivot = static_cast<volatile int32_t&>(args.pivots(team.b, k));
      valid &= pivot > k && pivot <= n;
      pivots_[k] = valid ? pivot - 1 : k;
    });
    return !team.Any(!valid);
  }

  template <class Team>
  __device__ void Permute(const Team& team, int n, bool forward) const {
    team.Sync();
#pragma unroll 1
    for (int step = 0; step < n && team.leads(); ++step) {
      const int k = forward ? step : n - 1 - step;
      Swap(x_[k], x_[pivots_[k]]);
    }
    team.Sync();
  }

  // One sweep with a triangle, or one with each of two factors.
  template <class Team>
  __device__ void Solve(Team& team, const Args& args, const Mat<T>& a) {
    const bool cholesky = args.factors == Factors::kCholesky;
    const bool single = args.factors == Factors::kTriangle;
#pragma unroll 1
    for (int sweep = 0; sweep < (single ? 1 : 2); ++sweep) {
      const bool transposed = cholesky ? args.upper == (sweep == 0) : args.trans != Transpose::kNo;
      const bool conjugate = cholesky ? transposed : args.trans == Transpose::kConjugate;
      const bool backward = single ? args.upper != transposed : sweep == 1;
      const bool unit = single ? args.unit : !cholesky && backward == transposed;
      const Mat<T> triangle = transposed ? a.Transposed() : a;
      Sweep(team, backward ? triangle.Reversed() : triangle,
            backward ? x_.BackFrom(a.rows - 1) : x_, unit, conjugate);
    }
  }

  template <class Team>
  __device__ void Sweep(Team& team, const Mat<T>& l, Vec<T> x, bool unit, bool conjugate) {
#pragma unroll 1
    for (int first = 0; first < l.rows; first += kWarp) {
      const int width = min(kWarp, l.rows - first);
      const Mat<T> corner = corner_.Block(0, 0, width, width);
      const Pattern pattern = Pattern::Triangle(false, unit ? Pattern::kOnes : Pattern::kStored);
      finite_ &= std::isfinite(
          Load(team, l.Block(first, first, width, width), corner, pattern, conjugate));
      if (team.lane < kWarp) SolveByWarp(corner, x.From(first), unit);
      team.Sync();
      // Only a whole block has rows below it.
      if (first + kWarp >= l.rows) break;
      const Mat<T> below = l.Block(first + kWarp, first, l.rows - first - kWarp, kWarp);
      if (abs(l.col_step) == 1) {
        SubtractAlongRows(team, below, x.From(first), conjugate);
      } else {
        SubtractDownColumns(team, below, x.From(first), conjugate);
      }
    }
  }

  // Each of these subtracts `below` times the first kWarp entries of x from the later ones. Here a
  // thread takes a row.
  template <class Team>
  __device__ void SubtractDownColumns(const Team& team, const Mat<T>& below, Vec<T> x,
                                      bool conjugate) {
    team.Each(0, below.rows, [&](int i) {
      T rest = x[kWarp + i];
#pragma unroll 1
      for (int k = 0; k < kWarp; k += kBatch) {
        T entries[kBatch];
#pragma unroll
        for (int p = 0; p < kBatch; ++p) entries[p] = below(i, k + p);
#pragma unroll
        for (int p = 0; p < kBatch; ++p)
          rest = MinusProduct(rest, Screened(conjugate ? Conj(entries[p]) : entries[p]), x[k + p]);
      }
      x[kWarp + i] = rest;
    });
  }

  // Several lanes share a row, so that they read neighbouring entries.
  template <class Team>
  __device__ void SubtractAlongRows(const Team& team, const Mat<T>& below, Vec<T> x,
                                    bool conjugate) {
    constexpr int kWays = 4;  // Rows that a warp reads at once.
    constexpr int kSharers = kWarp / kWays;
    constexpr int kRounds = kBatch / kWays;
    const int way = team.lane % kWays;
    const int share = team.lane % kWarp / kWays;
    T known[kWays];
#pragma unroll
    for (int p = 0; p < kWays; ++p) known[p] = x[share + (p * kSharers)];
#pragma unroll 1
    for (int top = team.lane / kWarp * kBatch; top < below.rows;
         top += team.size / kWarp * kBatch) {
      T entries[kRounds][kWays];
#pragma unroll
      for (int e = 0; e < kBatch; ++e) {
        const int i = min(top + (e / kWays * kWays) + way, below.rows - 1);
        entries[e / kWays][e % kWays] = below(i, share + (e % kWays * kSharers));
      }
#pragma unroll
      for (int round = 0; round < kRounds; ++round) {
        T sum(0);
#pragma unroll
        for (int p = 0; p < kWays; ++p) {
          const T entry = Screened(entries[round][p]);
          sum = MinusProduct(sum, conjugate ? Conj(entry) : entry, known[p]);
        }
        sum = JoinWarp(sum, Plus(), kWays);
        const int i = top + (round * kWays) + way;
        if (share == 0 && i < below.rows) x[kWarp + i] = x[kWarp + i] + sum;
      }
    }
  }

  Vec<T> x_;
  Vec<int> pivots_;
  Mat<T> corner_;
  bool finite_ = true;
};

}  // namespace

template <class T>
bool TryStreamedSubstitution(Context& context, const SubstitutionArgs<T>& args) {
  // Each right-hand side reads the triangle anew.
  constexpr int64_t kMostColumns = 4;
  // One block is too little for a large triangle, unless the batch fills the device.
  constexpr int64_t kLargestLoneOrder = 512;
  constexpr int64_t kRowsPerMatrix = 64;
  const int64_t n = args.a.rows;
  if (args.rhs.empty() || args.rhs.cols > kMostColumns || args.verdict) return false;
  if (n > std::max(kLargestLoneOrder, kRowsPerMatrix * args.out.count) || !HasShortSteps(args.a)) {
    return false;
  }
  return LaunchBlocks<Streamed<T>>(context, args, args.out.count, n - kWarp);
}

LINALGD_INSTANTIATE_KERNEL(TryStreamedSubstitution, SubstitutionArgs);

}  // namespace linalgd::cuda
