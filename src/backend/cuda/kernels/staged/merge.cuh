// One block joins two solved halves of a band. In the basis of their vectors, a tridiagonal matrix
// is D + rho z z^T. A bidiagonal one is D with z for one row: each half but the very last lacks its
// last row, so its last value is 0, and the first half's comes back here. The block finds the
// values of that matrix, and the factors by which the halves' vectors must be multiplied.
//
// An entry that is deflated keeps its column. So the zeros that pad a band stay at its end.
#pragma once

#include <cmath>

#include "backend/cuda/kernels/block/team/rotations.cuh"
#include "backend/cuda/kernels/staged/secular.cuh"
#include "backend/cuda/kernels/staged/sweep.cuh"

namespace linalgd::cuda {

// The band is padded and normalized, and is cut into `parts`, one for each block.
template <class R>
struct MergeArgs {
  Diagonals<R> band;  // As it was given.
  R* values;
  Stack<R> halves;  // Their right vectors, or only the first and last rows of those.
  Stack<R> left;    // The transposes of the factors. This one may be absent.
  Stack<R> right;
  int parts;
  Infos infos;
  SweepLimit sweep_limit;
};

template <class R, bool kBidiagonal>
class Merge {
 public:
  static int64_t SharedBytes(int64_t size) {
    return (size * int64_t{sizeof(Entry) + (3 * sizeof(Pole<R>)) + sizeof(int)}) + sizeof(Outcome);
  }

  __device__ explicit Merge(const MergeArgs<R>& args)
      : args_(args),
        size_(static_cast<int>(args.right.rows)),
        first_(int64_t{blockIdx.x} * size_),
        poles_(reinterpret_cast<Pole<R>*>(DynamicShared())),
        roots_(reinterpret_cast<SecularRoot<R>*>(poles_ + size_)),
        rotations_(reinterpret_cast<Rotation<R>*>(roots_ + size_)),
        entries_(reinterpret_cast<Entry*>(rotations_ + size_)),
        outcome_(reinterpret_cast<Outcome*>(entries_ + size_)),
        places_(reinterpret_cast<int*>(outcome_ + 1)) {}

  __device__ void Run() {
    const R coupling = args_.band.e.data[first_ + joint()];
    Sort(coupling);
    if (threadIdx.x == 0) Deflate(kBidiagonal ? 1 : std::abs(coupling));
    __syncthreads();
    const Equation equation(poles_, outcome_->kept);
    DealToThreads(outcome_->kept, [&](int k) {
      if (!equation.Solve(k, roots_[k])) {
        args_.infos(blockIdx.x / args_.parts) = args_.sweep_limit.GiveUp();
      }
    });
    __syncthreads();
    DealToThreads(size_, [&](int place) {
      Entry& entry = entries_[place];
      if (entry.pole < 0) return;
      entry.z = std::copysign(std::sqrt(equation.ExactWeight(entry.pole, roots_)), entry.z);
    });
    __syncthreads();
    DealToThreads(size_, [&](int column) {
      const int place = places_[column];
      args_.values[first_ + column] = ValueAt(place);
      WriteVector<false>(place, &args_.right(blockIdx.x, column));
      if (kBidiagonal && args_.left) WriteVector<true>(place, &args_.left(blockIdx.x, column));
    });
  }

 private:
  using Equation = SecularEquation<R, kBidiagonal>;

  // What may be dropped from a band whose largest entry is near 1.
  static constexpr R kTolerance = 2 * kEpsilon<R>;

  // The ways to be deflated: z is small, or it was rotated into the next entry whose z is not.
  // Among zero singular values, that rotation leaves the left vectors alone.
  static constexpr int kSmall = -1;
  static constexpr int kRotated = -2;
  static constexpr int kRotatedOnRight = -3;

  struct alignas(2 * sizeof(R)) Entry {
    R d;
    R z;
    int column;
    int pole;  // Its number, or how it was deflated.
  };

  struct Outcome {
    int kept;
    R least_at_most;  // A bound on the least singular value.
  };

  // The last row of the first half.
  __device__ int joint() const { return (size_ / 2) - 1; }

  // Lists the entries by ascending d, and syncs. A bidiagonal matrix's joint follows those that
  // count as zero, so that their z ends up in it.
  __device__ void Sort(R coupling) {
    constexpr R kBeyondAll = 8;  // In place of NaN, so that the order is a permutation whatever.
    R* keys = reinterpret_cast<R*>(roots_);
    DealToThreads(size_, [&](int k) {
      const R d = std::fmin(args_.values[first_ + k], kBeyondAll);
      keys[k] = !kBidiagonal ? d : (k == joint() ? kTolerance : (d <= kTolerance ? 0 : d));
    });
    __syncthreads();
    DealToThreads(size_, [&](int column) {
      const int half = column > joint() ? 1 : 0;
      const R edge =
          args_.halves((2 * int64_t{blockIdx.x}) + half, half == 0 ? args_.halves.rows - 1 : 0,
                       column - (half * size_ / 2));
      const R z = kBidiagonal ? edge * (half == 0 ? args_.band.d.data[first_ + joint()] : coupling)
                              : (half == 1 && coupling < 0 ? -edge : edge);
      const R own = keys[column];
      int place = 0;
#pragma unroll 4
      for (int k = 0; k < size_; ++k) {
        place += keys[k] < own || (keys[k] == own && k < column) ? 1 : 0;
      }
      places_[column] = place;
      entries_[place] = {args_.values[first_ + column], z, column, kSmall};
    });
    __syncthreads();
  }

  // One thread picks the poles: the entries whose z matters, and of close ones only the last.
  __device__ void Deflate(R rho) {
    Outcome outcome{0, std::numeric_limits<R>::infinity()};
    Entry held{};
    int held_place = -1;
    const auto keep = [&] {
      held.pole = outcome.kept++;
      poles_[held.pole] = {held.d, rho * held.z * held.z};
      entries_[held_place] = held;
    };
#pragma unroll 1
    for (int place = 0; place < size_; ++place) {
      Entry entry = entries_[place];
      const bool is_joint = kBidiagonal && entry.column == joint();
      if (!(rho * std::abs(entry.z) > kTolerance)) {
        if (!is_joint) continue;
        if (held_place < 0) {
          outcome.least_at_most = std::abs(entry.z);
          entry.z = kTolerance;
        }
      }
      if (kBidiagonal && entry.d <= kTolerance) entry.d = 0;
      if (held_place >= 0 && !RotateInto(entry, held, held_place)) keep();
      held = entry;
      held_place = place;
    }
    if (held_place >= 0) keep();
    *outcome_ = outcome;
  }

  // Moves the z of `held` into `next`, unless that would change the matrix too much.
  __device__ bool RotateInto(Entry& next, const Entry& held, int held_place) {
    const R gap = next.d - held.d;
    const R square = (held.z * held.z) + (next.z * next.z);
    if (std::abs(gap * held.z * next.z) > kTolerance * square) return false;
    if (kBidiagonal && held.column == joint()) return false;
    const Rotation<R> by = rotations_[held_place] = MakeRotation(next.z, held.z, next.z);
    const R shift = std::fmin(by.s * by.s, R(1)) * gap;
    entries_[held_place] = {held.d + shift, 0, held.column,
                            kBidiagonal && next.d == 0 ? kRotatedOnRight : kRotated};
    next.d = std::fmax(next.d - shift, held.d);
    return true;
  }

  __device__ R ValueAt(int place) const {
    const Entry entry = entries_[place];
    if (entry.pole < 0) return entry.d;
    const R value = Equation::ValueOf(roots_[entry.pole]);
    return kBidiagonal && entry.pole == 0 ? std::fmin(value, outcome_->least_at_most) : value;
  }

  // An entry of a root's vector. Each side is scaled so that its squares stay in range.
  template <bool kLeft>
  __device__ R Component(const Entry& entry, SecularRoot<R> root) const {
    const R ratio = entry.z * QuickReciprocal(Equation::Distance(entry.d, root));
    if (kLeft) return entry.pole == 0 ? -1 : entry.d * ratio;
    return kBidiagonal ? std::abs(root.offset) * ratio : ratio;
  }

  // Writes the vector of the entry at `own` to a row, with the rotations undone.
  template <bool kLeft>
  __device__ void WriteVector(int own, R* row) const {
    const int pole = entries_[own].pole;
    SecularRoot<R> root{};
    R scale = 0;
    if (pole >= 0) {
      root = roots_[pole];
      R square = 0;
#pragma unroll 4
      for (int place = 0; place < size_; ++place) {
        const Entry entry = entries_[place];
        const R component = Component<kLeft>(entry, root);
        if (entry.pole >= 0) square += component * component;
      }
      scale = InverseRoot(square);
    }
    R carried = 0;
    int carried_column = 0;
#pragma unroll 4
    for (int place = size_ - 1; place >= 0; --place) {
      const Entry entry = entries_[place];
      R value = place == own ? 1 : 0;
      const R component = scale * Component<kLeft>(entry, root);
      if (entry.pole >= 0 && pole >= 0) value = component;
      const bool is_rotated = entry.pole == kRotated || (!kLeft && entry.pole == kRotatedOnRight);
      if (is_rotated) {
        const Rotation<R> by = rotations_[place];
        row[carried_column * size_] = (by.c * carried) - (by.s * value);
        value = (by.c * value) + (by.s * carried);
      }
      row[entry.column * size_] = value;
      if (entry.pole == kSmall) continue;
      carried = value;
      carried_column = entry.column;
    }
  }

  const MergeArgs<R>& args_;
  const int size_;
  const int64_t first_;
  Pole<R>* const poles_;
  SecularRoot<R>* const roots_;
  Rotation<R>* const rotations_;
  Entry* const entries_;
  Outcome* const outcome_;
  int* const places_;  // Of each column among the entries.
};

}  // namespace linalgd::cuda
