// The exponential, as (Taylor's series of A / 2^s) squared s times. The series needs products
// alone, which a GPU does far faster than the solve of a Pade approximant. Each matrix has its own
// s, so that a neighbour of large norm costs it no accuracy.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "backend/routines/norms.h"
#include "backend/routines/scaling.h"
#include "backend/taylor.h"

namespace linalgd::routines {

// A to A^4. Each is scaled by a power of two of its own, so that none overflows.
template <class T>
struct Powers {
  std::array<Stack<T>, 4> scaled;
  Exponents of_first;
  Exponents of_square;

  // scaled[k - 1] is A^k times 2 to this.
  LINALGD_HD int Exponent(int64_t b, int k) const {
    return (k % 2 * of_first(b)) + (k / 2 * of_square(b));
  }
};

template <class Device, class T>
Powers<T> RaiseToPowers(Device& device, Stack<T> a) {
  constexpr int kHighest = std::numeric_limits<Real<T>>::max_exponent * 3 / 8;
  const auto product = [&](Stack<T> left, Stack<T> right) {
    const Stack<T> c = NewStack<T>(device, a.count, a.rows, a.rows);
    Gemm(device, {.a = left, .b = right}, c);
    return c;
  };
  // One huge entry need not make the square huge, and to scale by it could let the rest underflow.
  const Stack<T> square = product(a, a);
  const Infos overflowed = NewInfos(device, a.count);
  device.ForEach(a.count, a.rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    if (!IsFinite(square(b, i, j))) overflowed(b) = 1;
  });
  const Exponents of_first = Normalize(device, a, kHighest);
  if (std::ranges::count(Fetch(device, overflowed), 1) > 0) {
    const Stack<T> lower = product(a, a);
    device.ForEach(a.count, a.rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
      if (overflowed(b) != 0) square(b, i, j) = lower(b, i, j);
    });
  }
  const Exponents of_square = Normalize(device, square, kHighest);
  device.ForEach(a.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    of_square(b) += 2 * overflowed(b) * of_first(b);
  });
  return {{a, square, product(square, a), product(square, square)}, of_first, of_square};
}

template <class Device, class T>
Infos CountSquarings(Device& device, const Powers<T>& powers) {
  std::array<Stack<double>, 4> norms;
  for (int k = 0; k < 4; ++k) norms.at(k) = OneNorms(device, powers.scaled.at(k));
  const Infos squarings = NewStack<int32_t>(device, norms[0].count, 1);
  device.ForEach(squarings.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    squarings(b) =
        SquaringsFor([&](int k) { return std::log2(norms[k - 1](b)) - powers.Exponent(b, k); });
  });
  return squarings;
}

// Horner's rule in A^4, whose coefficients are sums of the lower powers (Paterson and Stockmeyer).
// One pass makes all of those, the last three in the place of the powers.
template <class Device, class T>
Stack<T> SumSeries(Device& device, const Powers<T>& powers, Infos squarings) {
  constexpr int kSums = kTaylorDegree<T> / 4;
  const Stack<T> a = powers.scaled[0];
  std::array<Stack<T>, kSums> sums;
  for (int s = 0; s < kSums; ++s) {
    sums.at(s) = s < kSums - 3 ? NewStack<T>(device, a.count, a.rows, a.cols)
                               : powers.scaled.at(kSums - 1 - s);
  }
  std::array<Real<T>, kTaylorDegree<T> + 1> weights{};
  for (int k = 0; k <= kTaylorDegree<T>; ++k) weights.at(k) = TaylorWeight(k);
  device.ForEach(a.count, a.rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    const int64_t place = (((b * a.cols) + j) * a.rows) + i;
    std::array<T, 5> terms{T(i == j ? 1 : 0)};
    LINALGD_UNROLL(4)
    for (int k = 1; k <= 4; ++k) {
      terms[k] =
          Ldexp(powers.scaled[k - 1].data[place], -powers.Exponent(b, k) - (k * squarings(b)));
    }
    powers.scaled[3].data[place] = terms[4];
    LINALGD_UNROLL(kSums)
    for (int s = 0; s < kSums; ++s) {
      T sum = s == kSums - 1 ? terms[4] * weights[kTaylorDegree<T>] : T(0);
      LINALGD_UNROLL(4)
      for (int k = 3; k >= 0; --k) sum = sum + (terms[k] * weights[(4 * s) + k]);
      sums[s].data[place] = sum;
    }
  });
  for (int s = kSums - 1; s > 0; --s)
    Gemm(device, {.a = sums.at(s), .b = powers.scaled[3]}, sums.at(s - 1), true);
  return sums[0];
}

// What ExpOfDiagonal() needs.
template <class T>
struct Triangles {
  Stack<T> diagonals;
  Infos is_triangle;
};

template <class Device, class T>
Triangles<T> FindTriangles(Device& device, Stack<T> a) {
  const Triangles<T> found{NewStack<T>(device, a.count, a.rows),
                           NewStack<int32_t>(device, a.count, 1)};
  // Whether there are entries above the diagonal, and below it.
  const Infos sides = NewStack<int32_t>(device, a.count, 2);
  device.ForEach(a.count, 2, 1,
                 [=] LINALGD_HD(int64_t b, int64_t side, int64_t) { sides(b, side) = 0; });
  device.ForEach(a.count, a.rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    if (i == j) found.diagonals(b, i) = a(b, i, j);
    int32_t& side = sides(b, i < j ? 0 : 1);
    if (i != j && side == 0 && a(b, i, j) != T(0)) side = 1;
  });
  device.ForEach(a.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    found.is_triangle(b) = 1 - (sides(b, 0) * sides(b, 1));
  });
  return found;
}

// `x` has been squared for so many `rounds`, and `to_batch` leads from it to the batch.
template <class Device, class T>
void RestoreDiagonals(Device& device, Stack<T> x, const Triangles<T>& triangles, BatchMap to_batch,
                      Infos squarings, int32_t rounds) {
  device.ForEach(x.count, x.rows, 1, [=] LINALGD_HD(int64_t b, int64_t k, int64_t) {
    if (triangles.is_triangle(to_batch(b)) == 0) return;
    x(b, k, k) =
        ExpOfDiagonal(triangles.diagonals(to_batch(b), k), rounds - squarings(to_batch(b)));
  });
}

// Sorts the matrices by their squarings, so that each round is one product on the leading ones.
// `x` and `spare` are destroyed.
template <class Device, class T>
void SquareInto(Device& device, Stack<T> x, Stack<T> spare, Infos squarings,
                const Triangles<T>& triangles, Stack<T> out) {
  const std::vector<int32_t> counts = Fetch(device, squarings);
  std::vector<int32_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int32_t b) { return counts[b]; });
  const BatchMap to_batch = NewMap(device, order);
  Copy(device, x.Through(to_batch, x.count), spare);
  const std::array<Stack<T>, 2> turns = {spare, x};
  const auto leading = [&](int32_t turn) { return turns.at(turn % 2).Through({}, order.size()); };
  for (int32_t round = 0; !order.empty(); ++round) {
    RestoreDiagonals(device, leading(round), triangles, to_batch, squarings, round);
    while (!order.empty() && counts[order.back()] <= round) order.pop_back();
    Gemm(device, {.a = leading(round), .b = leading(round)}, leading(round + 1));
  }
  device.ForEach(x.count, x.rows, x.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    out(to_batch(b), i, j) = turns[squarings(to_batch(b)) % 2](b, i, j);
  });
}

// The work is done on the transposes, which lie by columns.
template <class T, class Device>
void Expm(Device& device, const Task& task) {
  const Stack<T> a = Load<T>(device, task, 0, {.trans = Transpose::kYes});
  const Triangles<T> triangles = FindTriangles(device, a);
  const Powers<T> powers = RaiseToPowers(device, a);
  const Infos squarings = CountSquarings(device, powers);
  const Stack<T> out = task.Output<T>(0).Transposed();
  SquareInto(device, SumSeries(device, powers, squarings), a, squarings, triangles, out);
  ReportOverflow(device, task, out);
}

}  // namespace linalgd::routines
