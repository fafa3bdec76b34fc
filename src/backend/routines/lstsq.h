// Least squares. A, or A^H if A is wide, is factored as Q R. That leaves a square system with R or
// R^H, which is solved by substitution where R surely has full rank, and by its SVD elsewhere.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "backend/routines/rank.h"
#include "backend/routines/svd.h"

namespace linalgd::routines {

// Adds the squared norm of each column of `a` to entry (b, j) of `sums`.
template <class Device, class T>
void AddSquaredNorms(Device& device, Stack<T> a, Stack<double> sums) {
  device.Reduce(
      a.count * a.cols, a.rows, 0.0,
      [=] LINALGD_HD(int64_t c, int64_t i) { return SquaredAbs(a(c / a.cols, i, c % a.cols)); },
      Plus(), [=] LINALGD_HD(int64_t c, double sum) { sums(c / a.cols, c % a.cols) += sum; });
}

// The square systems, one for each matrix of the batch.
template <class T>
struct Reduced {
  Stack<T> y;  // The right-hand sides, then the solutions.
  Stack<double> residuals;
  Infos rank;
};

// `r` holds distinct doubtful matrices, and `to_r` says which one each system has. Returns the
// status of each SVD.
template <class Device, class T>
Infos SolveBySvd(Device& device, Stack<T> r, BatchMap to_r, Reduced<T> systems, double rcond) {
  const int64_t count = systems.y.count;
  const SvdFactors<T> svd = Decompose(device, r, r.cols);
  const Stack<Real<T>> s = svd.s.Through(to_r, count);
  const Stack<T> z = NewStack<T>(device, count, r.rows, systems.y.cols);
  Gemm(device, {.a = svd.u.Through(to_r, count), .b = systems.y, .trans_a = Transpose::kConjugate},
       z);
  device.ForEach(count, z.cols + 1, 1, [=] LINALGD_HD(int64_t b, int64_t j, int64_t) {
    int32_t rank = 0;
    while (rank < s.rows && CountsForRank(s, b, rank, rcond)) ++rank;
    if (j == z.cols) {
      systems.rank(b) = rank;
      return;
    }
    for (int64_t k = rank; k < s.rows; ++k) systems.residuals(b, j) += SquaredAbs(z(b, k, j));
  });
  DivideBySingularValues(device, z, s, rcond);
  Gemm(device, {.a = svd.vh.Through(to_r, count), .b = z, .trans_a = Transpose::kConjugate},
       systems.y);
  return svd.infos.Through(to_r, count);
}

// Solves the systems whose matrix `trans`(r) is doubtful.
template <class Device, class T>
void SolveDoubtful(Device& device, const Task& task, Stack<T> r, Transpose trans, Infos doubtful,
                   const Reduced<T>& all) {
  const std::vector<int32_t> marks = Fetch(device, doubtful);
  std::vector<int32_t> matrices;
  std::vector<int32_t> place(marks.size(), -1);
  for (int32_t b = 0; b < std::ssize(marks); ++b) {
    if (marks[b] == 0) continue;
    place[b] = Narrow(std::ssize(matrices));
    matrices.push_back(b);
  }
  if (matrices.empty()) return;

  const Infos distinct_of = NewStack<int32_t>(device, task.count(), 1);
  const BatchMap map = task.map(0);
  device.ForEach(task.count(), 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    distinct_of(b) = static_cast<int32_t>(map(b));
  });
  const std::vector<int32_t> sources = Fetch(device, distinct_of);
  std::vector<int32_t> systems;
  std::vector<int32_t> places;
  for (int32_t b = 0; b < std::ssize(sources); ++b) {
    if (place[sources[b]] < 0) continue;
    systems.push_back(b);
    places.push_back(place[sources[b]]);
  }

  const BatchMap chosen = NewMap(device, systems);
  const int64_t count = std::ssize(systems);
  const Stack<T> chosen_r =
      NewCopy(device, r.Through(NewMap(device, matrices), std::ssize(matrices)), {.trans = trans});
  const Infos infos =
      SolveBySvd(device, chosen_r, NewMap(device, places),
                 {all.y.Through(chosen, count), all.residuals.Through(chosen, count),
                  all.rank.Through(chosen, count)},
                 task.Rcond<T>());
  const Infos for_batch = NewInfos(device, task.count());
  Copy(device, infos, for_batch.Through(chosen, count));
  Report(device, task, for_batch);
}

template <class T, class Device>
void Lstsq(Device& device, const Task& task) {
  const Transpose trans = ToTall(task);
  const bool wide = trans != Transpose::kNo;
  const Stack<T> given = task.Distinct<T>(0);
  const bool by_rows = !wide && !NeedsFolding(given) && FactorsByRows(device, given);
  Stack<T> a = Load<T>(device, task, 0, {.trans = trans, .by_rows = by_rows});
  Stack<T> rhs = LoadForEach<T>(device, task, 1);
  const int64_t k = a.cols;
  const Exponents a_exponents = task.Spread(0, Normalize(device, a));
  const Exponents rhs_exponents = NormalizeColumns(device, rhs);
  const Stack<double> squares = NewStack<double>(device, rhs.count, rhs.cols);
  Clear(device, squares);
  std::vector<Fold<T>> folds;
  for (; NeedsFolding(a); a = folds.back().shorter) {
    folds.push_back(SpreadFold(device, FoldRows(device, a), task.map(0), task.count()));
    if (!wide) rhs = Project(device, folds.back(), rhs, squares);
  }
  const Reflectors<T> distinct_q = by_rows ? FactorQrUnscaled(device, a) : FactorQr(device, a);
  const Reflectors<T> q{task.Spread(0, distinct_q.h), task.Spread(0, distinct_q.tau)};

  const Reduced<T> systems{rhs.Rows(0, k), squares, task.Output<int32_t>(2)};
  Clear(device, systems.rank, Narrow(k));
  if (!wide) {
    ApplyQ(device, q, Apply::kAdjoint, rhs);
    AddSquaredNorms(device, rhs.Rows(k, rhs.rows - k), systems.residuals);
  }

  const Stack<T> r =
      NewCopy(device, a.Rows(0, k), {.pattern = Pattern::Triangle(true), .by_rows = by_rows});
  const Infos doubtful = FindDoubtful(device, r, task.Rcond<T>());
  SolveDoubtful(device, task, r, trans, doubtful, systems);
  Retire(device, r, doubtful);
  Trsm(device, {.upper = true, .trans = trans}, task.Spread(0, r), systems.y);

  Stack<T> x = systems.y;
  if (wide) {
    x = NewStack<T>(device, rhs.count, a.rows, rhs.cols);
    Clear(device, x);
    Copy(device, systems.y, x);
    ApplyQ(device, q, Apply::kQ, x);
    for (; !folds.empty(); folds.pop_back()) x = Unfold(device, folds.back(), x);
  }
  const Stack<T> solution = task.Output<T>(0);
  device.ForEach(x.count, x.cols, x.rows, [=] LINALGD_HD(int64_t b, int64_t j, int64_t i) {
    solution(b, i, j) = Ldexp(x(b, i, j), a_exponents(b) - rhs_exponents(b, 0, j));
  });
  const Stack<Real<T>> residuals = task.Output<Real<T>>(1);
  device.ForEach(x.count, x.cols, 1, [=] LINALGD_HD(int64_t b, int64_t j, int64_t) {
    residuals(b, j) =
        static_cast<Real<T>>(Ldexp(systems.residuals(b, j), -2 * rhs_exponents(b, 0, j)));
  });
}

}  // namespace linalgd::routines
