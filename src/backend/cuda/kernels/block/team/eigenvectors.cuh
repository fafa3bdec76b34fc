// Turns the eigenvectors of a balanced matrix, as a Schur holds them in Z, into those of the given
// matrix.
#pragma once

#include <cmath>

#include "backend/cuda/kernels/block/team/balance.cuh"
#include "backend/cuda/kernels/block/team/schur.cuh"
#include "backend/cuda/kernels/common/inverse_root.cuh"

namespace linalgd::cuda {

template <class T>
struct Eigenvectors {
  using R = Real<T>;
  using C = Complex<R>;

  const Schur<T>& schur;
  const Balance& balance;

  template <class Team>
  __device__ void Store(const Team& team, const Stack<C>& vectors, bool failed) const {
    team.Each(0, schur.z.cols, [&](int j) {
      if (schur.closes[j] == 0) Normalize(j);
    });
    team.Sync();
    if (!team.live) return;
    const Mat<C> out = ViewOf(vectors, team.b);
    Move(
        team, out, [&](int i, int j) { return failed ? Blank<C>() : Entry(i, j); },
        [&](int i, int j, C entry) { out(balance.origin[i], j) = entry; });
  }

 private:
  __device__ C Entry(int i, int j) const {
    const Mat<T>& z = schur.z;
    if constexpr (!kIsComplex<T>) {
      if (schur.opens(j)) return {z(i, j), z(i, j + 1)};
      if (schur.closes[j] != 0) return {z(i, j - 1), -z(i, j)};
    }
    return z(i, j);
  }

  // Undoes the balancing's factors, and gives a vector length 1 and a real largest entry.
  __device__ void Normalize(int j) const {
    const Mat<T>& z = schur.z;
    const bool pair = schur.opens(j);
    const auto entry = [&](int i) { return Unscaled(Entry(i, j), -balance.exponents[i]); };
    R size = 0;
#pragma unroll 1
    for (int i = 0; i < z.rows; ++i) size = std::fmax(size, LargerPart(entry(i)));
    const R inverse = QuickReciprocal(size);
    // Kahan's sum, since the rounding errors of many equal terms all go one way.
    R total = 0;
    R lost = 0;
    R most = -1;
    int place = 0;
#pragma unroll 1
    for (int i = 0; i < z.rows; ++i) {
      const R square = Square(entry(i) * inverse);
      const R term = square + lost;
      const R next = total + term;
      lost = term - (next - total);
      total = next;
      if (square > most) place = i;
      most = std::fmax(most, square);
    }
    C factor(InverseRoot(total));
    if (kIsComplex<T> || pair) factor = Conj(entry(place) * inverse) * InverseRoot(most * total);
#pragma unroll 1
    for (int i = 0; i < z.rows; ++i) {
      C scaled = entry(i) * inverse * factor;
      if (i == place) scaled.im = 0;
      z(i, j) = Convert<T>(scaled);
      if (pair) z(i, j + 1) = scaled.im;
    }
  }
};

}  // namespace linalgd::cuda
