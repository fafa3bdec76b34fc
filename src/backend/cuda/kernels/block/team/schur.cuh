// Eigenvalues and eigenvectors from the blocks that Francis's iteration leaves in T, where
// A = Z T Z^H. A real matrix stays real: the vector of a conjugate pair takes two columns, its real
// part and then its imaginary part.
#pragma once

#include <cmath>

#include "backend/cuda/kernels/block/team/rotations.cuh"
#include "backend/cuda/kernels/block/team/team.cuh"
#include "backend/cuda/kernels/block/team/two_by_two.cuh"

namespace linalgd::cuda {

// Those who substitute for one vector. Their `Dot` gives each of them the whole sum.
struct OneThread {
  static constexpr int kSize = 1;

  __device__ static int lane() { return 0; }
  __device__ static void Sync() {}
  template <class T>
  __device__ static T Dot(Vec<T> x, Vec<T> y, int n) {
    return cuda::Dot(x, y, n);
  }
};

struct OneWarp {
  static constexpr int kSize = kWarp;

  __device__ static int lane() { return static_cast<int>(threadIdx.x % kWarp); }
  __device__ static void Sync() { __syncwarp(); }
  template <class T>
  __device__ static T Dot(Vec<T> x, Vec<T> y, int n) {
    const Portion own{lane(), (n - lane() + kWarp - 1) / kWarp, kWarp, 1, lane() == 0};
    return own.Total(cuda::Dot(own.Of(x), own.Of(y), own.count));
  }
};

template <class T>
struct Schur {
  using R = Real<T>;
  using C = Complex<R>;

  Mat<T> t;
  Mat<T> z;         // No rows if vectors are not wanted.
  Vec<int> closes;  // Set where rows k - 1 and k are a block.
  Vec<C> values;
  // The diagonal and the entries below it, once the vectors of T have taken their place. Before
  // that, the first column of each block's rotation.
  Vec<T> diagonal;
  Vec<T> below;

  __device__ bool opens(int k) const { return k + 1 < t.rows && closes[k + 1] != 0; }

  // Finds the values, and syncs. Only the blocks of conjugate pairs remain blocks.
  template <class Team>
  __device__ void FindValues(const Team& team) const {
    team.Each(0, t.rows, [&](int k) {
      if (closes[k] == 0) {
        if (!opens(k)) values[k] = t(k, k);
        return;
      }
      const BlockSpectrum<T> block(t.From(k - 1, k - 1));
      values[k - 1] = block.far;
      values[k] = block.near;
      const R length = std::hypot(Abs(block.offset), Abs(t(k, k - 1)));
      diagonal[k] = block.is_pair ? T(1) : Convert<T>(block.offset) / length;
      below[k] = block.is_pair ? T(0) : t(k, k - 1) / length;
    });
    team.Sync();
    if (z.rows > 0) SplitBlocks(team);
    team.Each(0, t.rows, [&](int k) {
      if (kIsComplex<T> || values[k].im == 0) closes[k] = 0;
      diagonal[k] = !kIsComplex<T> && values[k].im != 0 ? t(k, k) : Convert<T>(values[k]);
      below[k] = closes[k] != 0 ? t(k, k - 1) : T(0);
    });
    team.Sync();
  }

  // Overwrites Z with the eigenvectors, of any length, and syncs. Those of T are upper triangular,
  // and their transpose goes in T's lower triangle on the way.
  template <class Team>
  __device__ void FindVectors(const Team& team) const {
    team.Each(0, t.rows, [&](int k) {
      if (!opens(k)) Substitute<OneThread>(k, t);
    });
    team.Sync();
    team.Each(0, z.rows, [&](int i) {
#pragma unroll 1
      for (int j = z.cols - 1; j >= 0; --j) z(i, j) = Dot(z.Row(i), t.Row(j), j + 1);
    });
    team.Sync();
  }

  // Writes the eigenvector of T that ends at row `last` to that row of `found`, as far as the
  // diagonal. That of a conjugate pair also takes the row above.
  template <class Crew>
  __device__ void Substitute(int last, const Mat<T>& found) const {
    // A vector is scaled down beyond this, so that no division by `least` overflows.
    constexpr R kLarge = 1 << 10;
    const bool pair = !kIsComplex<T> && closes[last] != 0;
    const int first = pair ? last - 1 : last;
    const Vec<T> x = found.Row(first);
    const Vec<T> imaginary = found.Row(last);
    const C value = values[first];
    const R least = std::fmax(kEpsilon<R> * Abs1(value), kFloor<R>);
    const auto store = [&](int i, C entry) {
      if (Crew::lane() == 0) {
        x[i] = Convert<T>(entry);
        if (pair) imaginary[i] = entry.im;
      }
      Crew::Sync();
    };
    C head(1);
    if (pair) {
      // i (value - d, c), whose last entry has no real part.
      const C top(-value.im, Re(diagonal[first] - diagonal[last]) / 2);
      const R inverse = 1 / (Abs1(top) + Abs1(below[last]));
      head = top * inverse;
      if (Crew::lane() == 0) imaginary[last] = below[last] * inverse;
    }
    store(first, head);
    const auto rest = [&](int i, int from) {
      const Vec<T> row = t.Row(i).From(from);
      const C sum(Crew::Dot(row, x.From(from), first + 1 - from));
      return -(pair ? C(sum.re, Re(Crew::Dot(row, imaginary.From(from), last + 1 - from))) : sum);
    };
#pragma unroll 1
    for (int i = first - 1; i >= 0; --i) {
      C lower = rest(i, i + 1);
      C upper(0);
      const C gap = C(diagonal[i]) - value;
      if (!kIsComplex<T> && closes[i] != 0) {
        upper = rest(i - 1, i + 1);
        SolveBlock(C(diagonal[i - 1]) - value, C(t(i - 1, i)), C(below[i]), gap, least, upper,
                   lower);
        store(i, lower);
        store(--i, upper);
      } else {
        lower = lower * InverseOfPivot(gap, least);
        store(i, lower);
      }
      const R size = Abs1(lower) + Abs1(upper);
      if (size < kLarge) continue;
#pragma unroll 1
      for (int k = i + Crew::lane(); k <= last; k += Crew::kSize) {
        if (k <= first) x[k] = x[k] / size;
        if (pair) imaginary[k] = imaginary[k] / size;
      }
      Crew::Sync();
    }
  }

 private:
  // Multiplies (x, y) by the unitary matrix whose first row is (c, s).
  __device__ static void Turn(T& x, T& y, T c, T s) {
    const T first = (c * x) + (s * y);
    y = (Conj(c) * y) - (Conj(s) * x);
    x = first;
  }

  template <class Team>
  __device__ void SplitBlocks(const Team& team) const {
    team.Each(0, t.cols, [&](int j) {
#pragma unroll 1
      for (int k = 1; k <= min(j + 1, t.rows - 1); ++k) {
        if (closes[k] != 0) Turn(t(k - 1, j), t(k, j), Conj(diagonal[k]), Conj(below[k]));
      }
    });
    team.Sync();
    team.Each(-z.rows, t.rows, [&](int i) {
      const Vec<T> row = i < 0 ? z.Row(z.rows + i) : t.Row(i);
#pragma unroll 1
      for (int k = max(i, 1); k < t.cols; ++k) {
        if (closes[k] != 0) Turn(row[k - 1], row[k], diagonal[k], below[k]);
      }
    });
    team.Sync();
  }
};

}  // namespace linalgd::cuda
