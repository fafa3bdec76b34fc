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

namespace linalgd::routines {

// The series is cut after this degree, a multiple of 4. Up to the norm kTaylorReach, what is cut
// off amounts to a backward error below the rounding unit.
template <class T>
inline constexpr int kTaylorDegree = sizeof(Real<T>) == sizeof(float) ? 12 : 20;
inline constexpr double kTaylorReach = 1.43;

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

// The norms of the powers bound the series' tail far better than the norm of A does, where A is far
// from normal (Al-Mohy and Higham, 2009). Every needless squaring would double the error.
template <class Device, class T>
Infos CountSquarings(Device& device, const Powers<T>& powers) {
  std::array<Stack<double>, 4> norms;
  for (int k = 0; k < 4; ++k) norms.at(k) = OneNorms(device, powers.scaled.at(k));
  const Infos squarings = NewStack<int32_t>(device, norms[0].count, 1);
  device.ForEach(squarings.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    const auto log = [&](int k) { return std::log2(norms[k - 1](b)) - powers.Exponent(b, k); };
    // Both are bounds on the logarithm of the factor by which a term exceeds the one before it.
    const double by_roots = log(3) / 3;
    const double by_ratios = std::fmax(log(2) - log(1), (log(3) - log(1)) / 2);
    const double growth = std::fmax(log(4) / 4, std::fmin(by_roots, by_ratios));
    squarings(b) = static_cast<int32_t>(std::fmax(std::ceil(growth - std::log2(kTaylorReach)), 0));
  });
  return squarings;
}

// Horner's rule in A^4, whose coefficients are sums of the lower powers (Paterson and Stockmeyer).
template <class Device, class T>
Stack<T> SumSeries(Device& device, const Powers<T>& powers, Infos squarings) {
  const Stack<T> a = powers.scaled[0];
  device.ForEach(a.count, a.rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    for (int k = 1; k <= 4; ++k) {
      T& entry = powers.scaled[k - 1](b, i, j);
      entry = Ldexp(entry, -powers.Exponent(b, k) - (k * squarings(b)));
    }
  });
  Stack<T> sum = NewStack<T>(device, a.count, a.rows, a.cols);
  Stack<T> inner = NewStack<T>(device, a.count, a.rows, a.cols);
  for (int degree = kTaylorDegree<T> - 4; degree >= 0; degree -= 4) {
    const bool is_innermost = degree == kTaylorDegree<T> - 4;
    double factorial = 1;
    for (int k = 2; k <= degree; ++k) factorial *= k;
    std::array<Real<T>, 5> weights{};
    for (int k = 0; k <= 4; factorial *= degree + ++k) weights.at(k) = 1 / factorial;
    std::swap(sum, inner);
    device.ForEach(a.count, a.rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
      T entry(0);
      for (int k = is_innermost ? 4 : 3; k > 0; --k)
        entry = entry + (powers.scaled[k - 1](b, i, j) * weights[k]);
      sum(b, i, j) = i == j ? entry + T(weights[0]) : entry;
    });
    if (!is_innermost) Gemm(device, {.a = inner, .b = powers.scaled[3]}, sum, true);
  }
  return sum;
}

// A triangle's exponential has the exponentials of its diagonal. To put those in at each round
// saves the slow parts of a stiff matrix, which the scaling has rounded away.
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
    if (i != j && a(b, i, j) != T(0)) sides(b, i < j ? 0 : 1) = 1;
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
    const Wide<T> z = Ldexp(Convert<Wide<T>>(triangles.diagonals(to_batch(b), k)),
                            rounds - squarings(to_batch(b)));
    const double modulus = std::exp(Re(z));
    x(b, k, k) = FromParts<T>(modulus * std::cos(Im(z)), modulus * std::sin(Im(z)));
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
