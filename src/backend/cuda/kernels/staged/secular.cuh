// The roots of 1 + sum of weight(j) / (pole(j) - x), which are the eigenvalues of a diagonal matrix
// plus one of rank 1. The poles ascend and are distinct, and the weights are positive. So there is
// a root between each two poles, and one beyond the last. For singular values the poles are
// squares, which are given by their roots so that their differences are accurate.
#pragma once

#include <cmath>

#include "backend/cuda/kernels/common/reciprocal.cuh"
#include "backend/scalar.h"

namespace linalgd::cuda {

template <class R>
struct alignas(2 * sizeof(R)) Pole {
  R at;
  R weight;
};

// A root is kept as its offset from the nearer pole, so that its distance from every pole is
// accurate. The vectors are orthogonal only because of that.
template <class R>
struct alignas(2 * sizeof(R)) SecularRoot {
  R origin;
  R offset;
};

template <class R, bool kSquares>
class SecularEquation {
 public:
  __device__ SecularEquation(const Pole<R>* poles, int count) : poles_(poles), count_(count) {}

  __device__ static R Gap(R pole, R other) {
    return kSquares ? (pole - other) * (pole + other) : pole - other;
  }
  __device__ static R Distance(R pole, SecularRoot<R> root) {
    return Gap(pole, root.origin) - root.offset;
  }
  __device__ static R ValueOf(SecularRoot<R> root) {
    return kSquares ? std::sqrt((root.origin * root.origin) + root.offset)
                    : root.origin + root.offset;
  }

  // Finds the root after pole k. Returns false if that does not converge.
  __device__ bool Solve(int k, SecularRoot<R>& root) const {
    const bool is_last = k == count_ - 1;
    Pole<R> near = poles_[k];
    Pole<R> far = is_last ? Pole<R>{near.at, 0} : poles_[k + 1];
    // The search is for the distance x from the near pole, towards the far one.
    const R width = is_last ? 2 * TotalWeight() : Gap(far.at, near.at);
    Search search{.x = width / 2, .high = width};
    R direction = 1;
#pragma unroll 1
    for (int step = 0; step < kMostSteps; ++step) {
      const SecularRoot<R> guess{near.at, direction * search.x};
      const Terms below = Sum(0, 1, k, guess);
      const Terms above = Sum(count_ - 1, -1, count_ - k - 2, guess);
      const R rest = 1 + below.value + above.value;
      if (step == 0 && !is_last && rest * search.x < near.weight - far.weight) {
        direction = -1;
        far = near;
        near = poles_[k + 1];
      }
      const R to_far = QuickReciprocal(width - search.x);
      const R of_far = far.weight * to_far;
      const R of_near = near.weight * QuickReciprocal(search.x);
      const Model model{.weight = near.weight,
                        .rest = (direction * rest) + of_far,
                        .behind = direction > 0 ? below.slope : above.slope,
                        .ahead = (direction > 0 ? above.slope : below.slope) + (of_far * to_far)};
      const R value = model.rest - of_near;
      const R size = 1 + above.value - below.value + of_far + of_near;
      bool done = std::abs(value) <= kEpsilon<R> * size;
      if (!done) {
        search.See(value);
        done = search.MoveTo(is_last ? Beyond(near.weight, below, search.x)
                                     : Between(model, search, width));
      }
      root = {near.at, direction * search.x};
      if (done) return true;
    }
    return false;
  }

  // The weight of pole j with which `roots` are exact, after Gu and Eisenstat.
  __device__ R ExactWeight(int j, const SecularRoot<R>* roots) const {
    const R pole = poles_[j].at;
    R product = 1;
#pragma unroll 4
    for (int k = 0; k < count_; ++k) {
      const R ratio = Distance(pole, roots[k]) * QuickReciprocal(Gap(pole, poles_[k].at));
      if (k != j) product *= ratio;
    }
    return -Distance(pole, roots[j]) * product;
  }

 private:
  // Five are usual. This many would do even if each only halved the distance.
  static constexpr int kMostSteps = 4 * std::numeric_limits<R>::digits;

  struct Terms {
    R value = 0;
    R slope = 0;
  };

  // The function near x, as the near pole's term and the rest. The rest's slope comes from poles
  // behind the near one, and from those ahead.
  struct Model {
    R weight;
    R rest;
    R behind;
    R ahead;
  };

  struct Search {
    R x;
    R low = 0;
    R high;
    R last_value = 0;
    bool keeps_weight = false;

    // Narrows the bracket, and changes the kind of step if the last one did little.
    __device__ void See(R value) {
      (value < 0 ? low : high) = x;
      const bool same_side = last_value != 0 && (value < 0) == (last_value < 0);
      if (same_side && 10 * std::abs(value) > std::abs(last_value)) keeps_weight = !keeps_weight;
      last_value = value;
    }

    // Returns whether the search is over. No pole is nearer than x, so the error after a step is
    // about the square of that step.
    __device__ bool MoveTo(R next) {
      constexpr R kLastStep = sizeof(R) == sizeof(float) ? 0x1p-13 : 0x1p-27;
      const bool is_short = std::abs(next - x) <= kLastStep * x;
      if (is_short || (low < next && next < high)) {
        x = next;
      } else {
        x = low > 0 ? std::sqrt(low) * std::sqrt(high) : high / 16;
      }
      return is_short || high - low <= 2 * kEpsilon<R> * high;
    }
  };

  __device__ R TotalWeight() const {
    R total = 0;
#pragma unroll 4
    for (int j = 0; j < count_; ++j) total += poles_[j].weight;
    return total;
  }

  // Over `count` poles from `first` on. They go towards the root, so small terms come first.
  __device__ Terms Sum(int first, int step, int count, SecularRoot<R> root) const {
    Terms terms;
#pragma unroll 4
    for (int j = 0; j < count; ++j) {
      const Pole<R> pole = poles_[first + (j * step)];
      const R inverse = QuickReciprocal(Distance(pole.at, root));
      const R term = pole.weight * inverse;
      terms.value += term;
      terms.slope += term * inverse;
    }
    return terms;
  }

  // The root of a constant and the two neighbouring poles, with weights that match the value and
  // the slope. The slope from behind goes to the near pole, as in Li's middle way, unless that is
  // to keep its own weight.
  __device__ static R Between(const Model& model, const Search& search, R width) {
    const R x = search.x;
    const R moved = search.keeps_weight ? 0 : model.behind;
    const R weight = model.weight + (x * moved * x);
    const R rest = model.rest + (x * moved);
    const R inverse = QuickReciprocal(width);
    const R slope = (model.ahead + (model.behind - moved)) * (1 - (x * inverse));
    // square x^2 - linear x + weight = 0.
    const R square = (rest * inverse) - slope;
    const R linear = rest - (x * slope) + (weight * inverse);
    const R root = std::sqrt(std::abs((linear * linear) - (4 * square * weight)));
    return (linear > 0 ? 2 * weight : linear - root) *
           QuickReciprocal(linear > 0 ? linear + root : 2 * square);
  }

  // The root beyond the last pole, where one pole stands in for all the others.
  __device__ static R Beyond(R weight, Terms others, R x) {
    if (others.slope == 0) return weight;
    const R distance = -others.value / others.slope;
    const R gap = std::fmax(distance - x, R(0));
    const R linear = weight - (others.value * distance) - gap;
    const R root = std::sqrt((linear * linear) + (4 * weight * gap));
    return linear > 0 ? (linear + root) / 2 : 2 * weight * gap / (root - linear);
  }

  const Pole<R>* poles_;
  int count_;
};

}  // namespace linalgd::cuda
