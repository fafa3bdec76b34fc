// A panel of Bunch and Kaufman's factorization. Any column may be asked for as a pivot, so the rest
// of the matrix is left as it was, and a column is brought up to date when it is fetched.
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/pivoted.h"
#include "backend/routines/ldl_block.h"

namespace linalgd::cuda {
namespace {

template <class T>
class LdlPanel {
 public:
  static constexpr int kRegisters = kUsualRegisters<T>;
  using Args = LdlPanelArgs<T>;
  using R = Real<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    room.Place(factors_, args.lower.cols);
    room.Place(scaled_, args.lower.rows, args.lower.cols);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    a_ = args.a.Matrix(team.b);
    step_ = args.a.col_step;
    lower_ = ViewOf(args.lower, team.b);
    mirror_ = {args.symmetric};
    start_ = args.first == 0 ? 0 : args.overhang(team.b);
    int k = start_;
#pragma unroll 1
    while (k < min(scaled_.rows, kLdlPanel)) {
      const Pivot pivot = Choose(team, k);
      team.Sync();
      if (pivot.partner != k) Exchange(team, k, pivot);
      if (team.leads()) Record(args, team.b, k, pivot);
      Eliminate(team, k, pivot.width);
      k += pivot.width;
    }
    if (scaled_.rows > kLdlPanel) HandOver(team, args, k);
  }

 private:
  struct Pivot {
    int width;    // Of the block.
    int partner;  // The row that is exchanged with the block's last.
  };

  // It counts in 64 bits.
  __device__ T& At(int i, int j) const { return a_[i + (j * step_)]; }

  // Puts column j, as it is after k steps, in column `to` of the panel, and syncs. Returns its
  // largest entry off the diagonal.
  template <class Team>
  __device__ Candidate<R> Fetch(Team& team, int k, int j, int to) const {
    const Vec<T> column = scaled_.Col(to);
    const int own = start_ + team.lane;
    const T factor = own < k ? lower_(j, own) : T(0);
    team.Each(k, scaled_.rows, [&](int i) { column[i] = i < j ? mirror_(At(j, i)) : At(i, j); });
    if (own < k) factors_[team.lane] = mirror_(factor);
    team.Sync();
    Candidate<R> largest{-1, j};
    team.Each(k, scaled_.rows, [&](int i) {
      const T entry = column[i] - Dot(scaled_.Row(i).From(start_), factors_, k - start_);
      column[i] = i == j && !mirror_.symmetric ? T(Re(entry)) : entry;
      if (i != j) largest = Larger()(largest, Candidate<R>{Abs1(entry), i});
    });
    const int row = team.BestRow(largest);
    return {row == j ? 0 : Abs1(column[row]), row};
  }

  template <class Team>
  __device__ Pivot Choose(Team& team, int k) const {
    // (1 + sqrt(17)) / 8, with which two small blocks may grow the entries as much as a large one.
    constexpr R kAlpha = 0.6403882032022076;
    const auto [in_column, row] = Fetch(team, k, k, k);
    const R diagonal = Abs1(scaled_(k, k));
    if (!(diagonal < kAlpha * in_column)) return {1, k};
    // The two columns share an entry, which each has rounded in its own way.
    const R in_row = std::fmax(Fetch(team, k, row, k + 1).magnitude, in_column);
    // The second product may underflow.
    if (diagonal != 0 && diagonal >= kAlpha * in_column * (in_column / in_row)) return {1, k};
    return {Abs1(scaled_(row, k + 1)) < kAlpha * in_row ? 2 : 1, row};
  }

  // The partner's column is in the panel already, so in the matrix it need only be overwritten. As
  // in LAPACK, the finished columns of the matrix keep their order. It syncs.
  template <class Team>
  __device__ void Exchange(const Team& team, int k, Pivot pivot) const {
    const int own = k + pivot.width - 1;
    const int partner = pivot.partner;
    team.Each(k, scaled_.rows, [&](int i) {
      if (pivot.width == 1)
        scaled_(i, k) = scaled_(i == own ? partner : (i == partner ? own : i), k + 1);
      if (i < own || i == partner) return;
      const T entry = At(i, own);
      if (i > partner) {
        At(i, partner) = entry;
      } else {
        At(partner, i == own ? partner : i) = i == own ? entry : mirror_(entry);
      }
    });
    team.Each(start_, pivot.width == 1 ? k : k + 2, [&](int j) {
      Swap(scaled_(own, j), scaled_(partner, j));
      if (j < k) Swap(lower_(own, j), lower_(partner, j));
    });
    team.Sync();
  }

  __device__ void Record(const Args& args, int64_t b, int k, Pivot pivot) const {
    const int32_t number = args.first + pivot.partner + 1;
    args.pivots(b, k) = pivot.width == 1 ? number : -number;
    if (pivot.width == 2) {
      args.pivots(b, k + 1) = -number;
    } else if (scaled_(k, k) == T(0) && args.info(b) == 0) {
      args.info(b) = args.first + k + 1;
    }
  }

  // Stores the block of D and the multipliers below it, and syncs.
  template <class Team>
  __device__ void Eliminate(const Team& team, int k, int width) const {
    const T first = scaled_(k, k);
    if (width == 1) {
      team.Each(k, scaled_.rows, [&](int i) {
        const T entry = scaled_(i, k);
        At(i, k) = lower_(i, k) = i == k || first == T(0) ? entry : entry / first;
      });
    } else {
      const routines::Block<T> block(first, scaled_(k + 1, k), scaled_(k + 1, k + 1), mirror_);
      team.Each(k, scaled_.rows, [&](int i) {
        T x = mirror_(scaled_(i, k));
        T y = mirror_(scaled_(i, k + 1));
        if (i > k + 1) block.Solve(x, y);
        At(i, k) = lower_(i, k) = mirror_(x);
        if (i > k) At(i, k + 1) = lower_(i, k + 1) = mirror_(y);
      });
    }
    team.Sync();
  }

  template <class Team>
  __device__ void HandOver(const Team& team, const Args& args, int end) const {
    const Mat<T> out = ViewOf(args.scaled, team.b);
    team.Each(kLdlPanel, out.rows, [&](int i) {
#pragma unroll 4
      for (int j = 0; j < out.cols; ++j) {
        const bool counts = i >= end && j >= start_ && j < end;
        out(i, j) = counts ? scaled_(i, j) : T(0);
        if (!counts) lower_(i, j) = T(0);
      }
    });
    if (team.leads()) args.overhang(team.b) = end - kLdlPanel;
  }

  Vec<T> factors_;  // The row of L with which a column is brought up to date.
  Mat<T> scaled_;
  Mat<T> lower_;
  T* a_;
  int64_t step_;
  routines::Mirror mirror_;
  int start_;
};

}  // namespace

template <class T>
bool TryLdlPanel(Context& context, const LdlPanelArgs<T>& args) {
  static_assert(kLdlPanel <= kWarp, "a thread fetches one factor");
  return LaunchBlocks<LdlPanel<T>, Placing::kSpill>(context, args, args.a.count, args.a.rows);
}

LINALGD_INSTANTIATE_KERNEL(TryLdlPanel, LdlPanelArgs);

}  // namespace linalgd::cuda
