// Householder QR of 8 columns, within the warp that holds them.
#pragma once

#include <cmath>

#include "backend/cuda/kernels/block/patches/patch.cuh"
#include "backend/cuda/kernels/common/exponents.cuh"
#include "backend/cuda/kernels/common/inverse_root.cuh"
#include "backend/cuda/kernels/common/reciprocal.cuh"

namespace linalgd::cuda {

// The panel is its patch on the diagonal, and the lowest `count` patches of its strip. Their part
// of V goes to `v`. factors.cuh explains the result.
template <class R, int kHeight>
class PatchPanel {
 public:
  using Part = Patch<R>;

  // What a lane has of it. The numbers are those of its column.
  struct Result {
    Part r_and_t;
    Part top_of_v;
    R gap;
    R weight;
  };

  // The shuffle keeps the compiler from asking the hardware for the lane in every step.
  __device__ PatchPanel(PatchStrip<R, kHeight>& strip, Part corner, SharedPatch<R>* v, int count)
      : strip_(strip),
        corner_(corner),
        v_(v),
        count_(count),
        lane_(FromLane(LaneOfThread(), LaneOfThread())) {}

  __device__ Result Factor(int steps) {
#pragma unroll 1
    for (int k = 0; k < steps;) {
      WithEven<kHeight>(count_, [&](auto used) {
#pragma unroll 1
        for (bool done = true; done && k < steps; k += done ? 1 : 0) done = Step<used.value>(k);
      });
      if (k < steps) [[unlikely]] {
        Boost(k);
      }
    }
#pragma unroll 1
    for (int j = 0; j < count_ && col() >= steps; ++j) v_[j].PairAt(pair(), col()) = {};

    const R head = Diagonal(corner_);
    const R weight = Diagonal(products_);
    const R inverse = InverseNorm(square_, head);
    const R norm = square_ * inverse;
    const R gap = weight == 0 ? 0 : std::fma(square_, inverse, head);
    // One correction makes an exact norm come out exactly.
    const R beta =
        weight == 0 ? head : -std::fma(std::fma(-norm, norm, square_), inverse / 2, norm);
    return {Joined(corner_, Unscaled(beta, boost_), TransposedT(weight)), Joined({}, gap, corner_),
            gap, weight};
  }

 private:
  // What is left of a column may be so small that its products underflow. Then it is raised by one
  // of these powers of two. A column whose square is still zero after two large boosts is zero.
  static constexpr int kSmallBoost = Pick<R>(32, 100);
  static constexpr int kLargeBoost = Pick<R>(64, 400);
  static constexpr R kSmallFactor = Pick<R>(0x1p32F, 0x1p100);
  static constexpr R kLargeFactor = Pick<R>(0x1p64F, 0x1p400);
  static constexpr R kLeastSquare = 1 / kSmallFactor / kSmallFactor;
  // Registers hold so many patches of a vector, and the others are read twice.
  static constexpr int kHeld = kHeight / 2;

  __device__ int col() const { return static_cast<int>(lane_ / kPatchPairs); }
  __device__ int pair() const { return static_cast<int>(lane_ % kPatchPairs); }
  __device__ int Row(int e) const { return (2 * pair()) + e; }

  // With the sign of the head, but not that of a zero, which the steps may turn.
  __device__ static R InverseNorm(R square, R head) {
    return std::copysign(InverseRoot(square), head < 0 ? R(-1) : R(1));
  }
  __device__ R Diagonal(const Part& patch) const {
    return FromLane(col() / 2, col() % 2 == 0 ? patch.at[0] : patch.at[1], kPatchPairs);
  }
  __device__ Part Joined(const Part& above, R diagonal, const Part& below) const {
    return Part::Of([&](int e) {
      return Row(e) == col() ? diagonal : (Row(e) < col() ? above.at[e] : below.at[e]);
    });
  }

  // Each lane works out the reflector for itself. Returns false, having changed no column, if this
  // one must be raised first.
  template <int kUsed>
  __device__ bool Step(int k) {
    const auto exists = [&](int j) { return j + 1 < kUsed || j < count_; };
    const auto shown = [&](int j) -> Part& { return v_[j].PairAt(pair(), k); };
#pragma unroll
    for (int j = 0; j < kUsed; ++j) {
      if (col() == k && exists(j)) shown(j) = strip_.at[j];
    }
    __syncwarp();
    const Part column = FromLane((k * kPatchPairs) + pair(), corner_);
    const R in_row = (k & 1) == 0 ? corner_.at[0] : corner_.at[1];
    const R top = FromLane(k >> 1, in_row, kPatchPairs);
    const R head = FromLane((k * kPatchPairs) + (k >> 1), in_row);
    const Part under = Part::Of([&](int e) { return Row(e) > k ? column.at[e] : 0; });

    Part x[kUsed + 1];
    Part sums[2] = {{}, Part::Of([&](int e) { return under.at[e] * corner_.at[e]; })};
#pragma unroll
    for (int j = kUsed - 1; j >= 0; --j) {
      x[j] = exists(j) ? shown(j) : Part{};
      sums[j % 2] = Part::Of(
          [&](int e) { return MultiplyAdd(x[j].at[e], strip_.at[j].at[e], sums[j % 2].at[e]); });
    }
    const R overlap =
        ColumnTotal((sums[0].at[0] + sums[0].at[1]) + (sums[1].at[0] + sums[1].at[1]));
    const R tail = FromLane(k * kPatchPairs, overlap);
    const R square = MultiplyAdd(head, head, tail);
    square_ = col() == k ? square : square_;
    const bool small = square < kLeastSquare;
    const bool may_rise = square != 0 || boost_ < 2 * kLargeBoost;
    const bool waits = __any_sync(kWholeWarp, small && may_rise && col() == k);
    __syncwarp();

    // As in LAPACK, a column with nothing under its head is left alone.
    const bool skip = small || tail == 0;
    const R inverse = InverseNorm(square, head);
    const R gap = skip ? 0 : std::fma(square, inverse, head);
    const R reciprocal = QuickReciprocal(std::fma(head, square * inverse, square));
    const R weight = skip ? 0 : reciprocal;
    // Of the whole vector with this lane's column, which is an earlier vector if it comes before k.
    const R product = MultiplyAdd(top, gap, overlap);
    const R factor = (col() > k ? product : 0) * weight;
#pragma unroll
    for (int j = 0; j < kUsed; ++j) {
      if (j >= kHeld) x[j] = exists(j) ? shown(j) : Part{};
      strip_.at[j] =
          Part::Of([&](int e) { return MinusProduct(strip_.at[j].at[e], x[j].at[e], factor); });
    }
    corner_ = Part::Of([&](int e) {
      return MinusProduct(corner_.at[e], Row(e) == k ? gap : under.at[e], factor);
    });
    products_ = Part::Of(
        [&](int e) { return Row(e) != k ? products_.at[e] : (col() == k ? weight : product); });
    return !waits;
  }

  // Raises what is left of column k.
  __device__ void Boost(int k) {
    const R factor = col() != k ? 1 : (square_ > 0 ? kSmallFactor : kLargeFactor);
    boost_ += col() != k ? 0 : (square_ > 0 ? kSmallBoost : kLargeBoost);
    strip_.Scale(factor, Fresh(count_));
    corner_ = Part::Of([&](int e) { return corner_.at[e] * (Row(e) >= k ? factor : 1); });
    __syncwarp();
  }

  // Joins neighbouring blocks of reflectors, whose triangles A and B and whose overlaps S make the
  // triangle [A, -A S B; 0, B].
  __device__ Part TransposedT(R weight) const {
    Part t = Joined({}, weight, {});
    Part transposed = t;
#pragma unroll
    for (int width = 1; width < kPatchSide; width *= 2) {
      const Part between = Part::Of([&](int e) {
        return Row(e) > col() && (Row(e) ^ col()) / width == 1 ? -products_.at[e] : 0;
      });
      Part right{};
      right.Add(between, t);
      if (2 * width < kPatchSide) t.Add(transposed, right);
      transposed.Add(right, Part(transposed));
    }
    return transposed;
  }

  PatchStrip<R, kHeight>& strip_;
  Part corner_;
  SharedPatch<R>* v_;
  int count_;
  unsigned lane_;
  Part products_{};  // V^T V below the diagonal, and the weights on it.
  // These two are of this lane's column, from its step on.
  R square_ = 0;
  int boost_ = 0;
};

}  // namespace linalgd::cuda
