// The exponential, by the steps of its routine. A block keeps A to A^4 and the sum of the series in
// shared memory, and so can give each matrix its own number of squarings.
#include "backend/cuda/kernels/block/squares/quarter.cuh"
#include "backend/cuda/kernels/block/team/launch.cuh"
#include "backend/cuda/kernels/block/team/moves.cuh"
#include "backend/cuda/kernels/common/power_of_two.cuh"
#include "backend/cuda/kernels/exponential.h"
#include "backend/taylor.h"
#include "core/info.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Exponential {
 public:
  static constexpr int kRegisters = sizeof(T) < 16 ? 96 : 128;
  using Args = ExpmArgs<T>;
  using R = Real<T>;

  template <class Room>
  LINALGD_HD void Place(Room& room, const Args& args) {
    area_ = QuarterPlace::AreaFor(static_cast<int>(args.a.rows));
    room.Place(diagonal_, args.a.rows);
    room.Place(matrices_, (kPowers + 1) * area_);
  }

  template <class Team>
  __device__ void Run(Team& team, const Args& args) {
    place_ = QuarterPlace::Mine(static_cast<int>(args.a.rows));
    const unsigned seen = LoadOperand(team, ViewOf(args.a, team.b));
    Quarter<T> result(place_);
    int info = kInfoNotFinite;
    if ((seen & kNotFinite) == 0) {
      const int squarings = RaiseAndScale(team);
      SumSeries(team);
      result.Read(SquareSum(team, squarings, seen != (kAbove | kBelow)));
      bool finite = true;
      result.Each([&](int i, int j, T entry) { finite &= !Exists(i, j) || IsFinite(entry); });
      info = team.Any(!finite) ? kInfoOverflow : 0;
    }
    const Mat<T> out = ViewOf(args.out, team.b);
    result.Each([&](int i, int j, T entry) {
      if (Exists(i, j)) out(i, j) = info == 0 ? entry : Blank<T>();
    });
    StoreInfo(team, args.info, info);
  }

 private:
  static constexpr int kPowers = 4;
  // The entries that the operand has, apart from its diagonal and its zeros.
  static constexpr unsigned kAbove = 1;
  static constexpr unsigned kBelow = 2;
  static constexpr unsigned kNotFinite = 4;

  struct Norms {
    Largest<R> of[kPowers];
  };

  __device__ bool Exists(int i, int j) const { return max(i, j) < place_.order; }
  __device__ T* Power(int k) const { return &matrices_[k * area_]; }
  __device__ T* Sum() const { return matrices_.data; }

  // It syncs.
  template <class Team>
  __device__ unsigned LoadOperand(Team& team, const Mat<T>& a) const {
    Quarter<T> own(place_);
    own.Each([&](int i, int j, T& entry) { entry = Exists(i, j) ? a(i, j) : T(0); });
    unsigned seen = 0;
    own.Each([&](int i, int j, T entry) {
      if (!IsFinite(entry)) seen |= kNotFinite;
      if (i != j && entry != T(0)) seen |= i < j ? kAbove : kBelow;
      if (i == j && i < a.rows) diagonal_[i] = entry;
    });
    own.Write(Power(1));
    return team.Join(seen, [](unsigned one, unsigned other) { return one | other; });
  }

  __device__ void Multiply(T* a, T* b, T* product) const {
    Quarter<T> own(place_);
    own.AddProduct(a, b);
    own.Write(product);
  }

  // Multiplies A^k by factor^k, which may itself be out of range.
  __device__ void Scale(int k, R factor) const {
    Quarter<T> own(place_);
    own.Read(Power(k));
#pragma unroll 1
    for (int times = 0; times < k; ++times)
      own.Each([&](int, int, T& entry) { entry = entry * factor; });
    own.Write(Power(k));
  }

  // A thread takes a column. |re| + |im| serves for the modulus, and makes a norm too. It syncs.
  template <class Team>
  __device__ Norms FindNorms(Team& team) const {
    const int n = place_.order;
    Norms norms;
    team.Each(0, kPowers * n, [&](int column) {
      const int power = column / n;
      Vec<T> entries{Power(power + 1) + (column - (power * n)), place_.step};
      R sum = 0;
#pragma unroll 8
      for (int i = 0; i < n; ++i) sum += Abs1(entries.Next());
#pragma unroll
      for (int k = 0; k < kPowers; ++k) norms.of[k].See(k == power ? sum : 0);
    });
    return team.Join(norms, [](Norms one, const Norms& other) {
#pragma unroll
      for (int k = 0; k < kPowers; ++k) one.of[k] = one.of[k].With(other.of[k]);
      return one;
    });
  }

  // Makes the powers of A / 2^s, and syncs. Returns s.
  template <class Team>
  __device__ int RaiseAndScale(Team& team) const {
    // Powers that overflow call for many squarings, so A is lowered until they do not.
    constexpr int kLowering = 4;
    int lowered = 0;
    Norms norms;
#pragma unroll 1
    for (;; lowered += kLowering) {
      Multiply(Power(1), Power(1), Power(2));
      team.Sync();
#pragma unroll 1
      for (int k = 1; k <= 2; ++k) Multiply(Power(2), Power(k), Power(2 + k));
      team.Sync();
      norms = FindNorms(team);
      if (std::isfinite(norms.of[0].With(norms.of[1]).With(norms.of[2]).With(norms.of[3]).value()))
        break;
      Scale(1, R(1) / (1 << kLowering));
      team.Sync();
    }
    const int squarings = SquaringsFor([&](int k) { return std::log2(norms.of[k - 1].value()); });
    if (squarings > 0) {
#pragma unroll 1
      for (int k = 1; k <= kPowers; ++k) Scale(k, PowerOfTwo<R>(-squarings));
      team.Sync();
    }
    return lowered + squarings;
  }

  // Horner's rule in A^4, for the terms from kDegree on. It syncs.
  template <int kDegree = 0, class Team>
  __device__ void SumSeries(const Team& team) const {
    constexpr R kWeights[] = {TaylorWeight(kDegree), TaylorWeight(kDegree + 1),
                              TaylorWeight(kDegree + 2), TaylorWeight(kDegree + 3),
                              TaylorWeight(kDegree + 4)};
    Quarter<T> own(place_);
    if constexpr (kDegree + kPowers < kTaylorDegree<T>) {
      SumSeries<kDegree + kPowers>(team);
      own.AddProduct(Sum(), Power(kPowers));
    } else {
      own.AddMultiple(Power(kPowers), kWeights[kPowers]);
    }
#pragma unroll
    for (int k = kPowers - 1; k > 0; --k) own.AddMultiple(Power(k), kWeights[k]);
    const T constant = kWeights[0];
    own.Each([&](int i, int j, T& entry) {
      if (i == j) entry = entry + constant;
    });
    team.Sync();
    own.Write(Sum());
    team.Sync();
  }

  // Returns where the result lies.
  template <class Team>
  __device__ T* SquareSum(const Team& team, int squarings, bool is_triangle) const {
    T* x = Sum();
    T* spare = Power(1);
#pragma unroll 1
    for (int left = squarings;; --left) {
      if (is_triangle) {
        team.Each(0, place_.order,
                  [&](int k) { x[k * (place_.step + 1)] = ExpOfDiagonal(diagonal_[k], -left); });
        team.Sync();
      }
      if (left == 0) return x;
      Multiply(x, x, spare);
      Swap(x, spare);
      team.Sync();
    }
  }

  Vec<T> diagonal_;
  Vec<T> matrices_;
  int area_;
  QuarterPlace place_;
};

}  // namespace

template <class T>
bool TryExpm(Context& context, const ExpmArgs<T>& args) {
  constexpr int kMostAcross = 3;
  static_assert(kMostAcross * kMostAcross <= kMostTeamWarps);
  if (args.a.rows > kMostAcross * kQuarterSide) return false;
  const int across = QuartersFor(Narrow(args.a.rows));
  return LaunchBlocks<Exponential<T>>(context, args, args.info.count, across * across * kWarp);
}

LINALGD_INSTANTIATE_KERNEL(TryExpm, ExpmArgs);

}  // namespace linalgd::cuda
