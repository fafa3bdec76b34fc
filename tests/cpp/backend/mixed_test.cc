// Batches of mixed sizes. Each item is judged at its own order and by its own norm.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "core/info.h"
#include "tests/cpp/backend/fixture.h"

namespace linalgd::test {
namespace {

LINALGD_BACKEND_SUITE(Mixed);

// Several in each class, on both sides of each change of kernel, and in no order.
constexpr std::array<int64_t, 10> kMixedOrders = {5, 33, 1, 57, 8, 17, 3, 35, 20, 52};

template <class Make>
Matrices OfEachOrder(Make make) {
  Matrices all;
  for (const int64_t n : kMixedOrders) std::ranges::copy(make(n), std::back_inserter(all));
  return all;
}

std::string NameItem(const Matrices& a, size_t t) {
  return Cat("item ", t, " of ", a[t].rows, " x ", a[t].cols);
}

// Zeros among the values lie beside those of the filling. Small orders have all of LAPACK's
// `types`, and the others are near underflow or overflow in turn.
Matrices WithSingular(Generator& make, Matrices types, int64_t n) {
  const Matrix g = make.Random(n, n / 2);
  const Matrix corner = make.Random(n / 2, n / 2);
  const Matrix block = make.Round(corner + corner.Adjoint()).Resized(n, n);
  if (n > 8)
    return {make.Round(Number(-1) * g * g.Adjoint()), make.Scalings(block).at(1 + (n % 2))};
  types.insert(types.end(), {make.Round(Number(-1) * g * g.Adjoint()), block});
  return types;
}

TEST_P(Mixed, EighDecomposesEachItem) {
  const Matrices a = OfEachOrder(
      [&](int64_t n) { return WithSingular(make, n > 8 ? Matrices() : make.Hermitian(n), n); });
  const auto results = RunMixed(Op::kEigh, {ReadAsHermitian(a, false)});
  const auto values = RunMixed(Op::kEigvalsh, {ReadAsHermitian(a, true)}, {.upper = true});
  for (size_t t = 0; t < a.size(); ++t) {
    SCOPED_TRACE(NameItem(a, t));
    const Matrix& w = results[t][0];
    const Matrix& v = results[t][1];
    const Wide scale = v.rows * a[t].Norm() * ulp();
    EXPECT_EQ(results[t].info, 0);
    EXPECT_TRUE(std::ranges::is_sorted(w.entries, {}, [](Number x) { return x.real(); }));
    EXPECT_LT(Ratio(a[t] - v.ScaledBy(w) * v.Adjoint(), scale), kEighThreshold);
    EXPECT_LT(OrthogonalityRatio(v.Adjoint(), ulp()), kEighThreshold);
    EXPECT_LT(Ratio((values[t][0] - w).Adjoint(), scale), kEighThreshold);
  }
}

TEST_P(Mixed, SvdDecomposesEachItem) {
  Matrices a = OfEachOrder(
      [&](int64_t n) { return WithSingular(make, n > 8 ? Matrices() : make.ForSvd(n, n), n); });
  for (const auto& [m, n] : {std::pair{7, 5}, {8, 6}, {30, 3}, {25, 4}, {75, 9}, {70, 12}}) {
    for (const Matrix& tall :
         {make.Random(m, n), make.Conditioned(m, n, 10, 2), Matrix::Zeros(m, n)})
      a.insert(a.end(), {tall, tall.Adjoint()});
  }
  // These would fit in the square of a neighbour, whose order takes the stages.
  a.insert(a.end(), {make.Random(57, 56), make.Random(56, 53)});
  const auto values = RunMixed(Op::kSvdvals, {a});
  for (const bool thin : {false, true}) {
    const auto results = RunMixed(Op::kSvd, {a}, {.thin = thin});
    for (size_t t = 0; t < a.size(); ++t) {
      SCOPED_TRACE(NameItem(a, t));
      const Matrix& u = results[t][0];
      const Matrix& s = results[t][1];
      const Matrix& vh = results[t][2];
      const Wide scale = std::max(a[t].rows, a[t].cols) * a[t].Norm() * ulp();
      EXPECT_EQ(results[t].info, 0);
      EXPECT_LT(Ratio(a[t] - u * Matrix::Diagonal(s, u.cols, vh.rows) * vh, scale), kSvdThreshold);
      EXPECT_LT(OrthogonalityRatio(u, ulp()), kSvdThreshold);
      EXPECT_LT(OrthogonalityRatio(vh.Adjoint(), ulp()), kSvdThreshold);
      EXPECT_LT(Ratio((values[t][0] - s).Adjoint(), scale), kSvdThreshold);
    }
  }
}

TEST_P(Mixed, CholeskyFactorsEachItem) {
  Matrices a = OfEachOrder([&](int64_t n) { return make.PositiveDefinite(n); });
  for (const int64_t n : {66, 70, 127, 100, 131, 140})
    a.push_back(Sample(make, {"a"}, n, 1).matrices[0]);
  for (const bool upper : {false, true}) {
    const auto results = RunMixed(Op::kCholesky, {ReadAsHermitian(a, upper)}, {.upper = upper});
    for (size_t t = 0; t < a.size(); ++t) {
      SCOPED_TRACE(NameItem(a, t));
      const Matrix l = upper ? results[t][0].Adjoint() : results[t][0];
      EXPECT_EQ(results[t].info, 0);
      EXPECT_EQ(l, l.Triangle(false));
      EXPECT_LT(Ratio(a[t] - l * l.Adjoint(), l.rows * a[t].Norm() * eps()), kThreshold);
    }
  }
}

TEST_P(Mixed, SolveSolvesEachItem) {
  Matrices a = OfEachOrder([&](int64_t n) { return make.General(n, n); });
  for (const int64_t n : {66, 70, 127, 100, 131, 140}) a.push_back(make.Random(n, n));
  // The kernels of strips leave the widest to the usual paths.
  constexpr std::array<int64_t, 7> kColumns = {1, 3, 1, 40, 2, 35, 0};
  Matrices b;
  for (const Matrix& one : a)
    b.push_back(
        RightHandSides({one}, one.rows > 60 ? 1 : kColumns.at(b.size() % kColumns.size()))[0]);
  const auto results = RunMixed(Op::kSolve, {a, b});
  for (size_t t = 0; t < a.size(); ++t) {
    SCOPED_TRACE(NameItem(a, t));
    EXPECT_EQ(results[t].info, 0);
    EXPECT_LT(SolveRatio(a[t], results[t][0], b[t]), kThreshold);
  }
}

TEST_P(Mixed, AFailedItemHasItsOwnInfoAndLeavesItsNeighboursAlone) {
  Matrices good;
  for (const int64_t n : {6, 7, 5, 0, 8, 58, 60, 57})
    good.push_back(Sample(make, {"a"}, n, 1).matrices[0]);
  Matrices a = good;
  a[0](3, 2) = a[5](57, 0) = kNan;
  a[2] = a[2].Resized(4, 4).Resized(5, 5);
  a[7] = a[7].Resized(40, 40).Resized(57, 57);
  for (const auto& [op, columns] : {std::pair{Op::kEigh, 0},
                                    {Op::kEigvalsh, 0},
                                    {Op::kSvd, 0},
                                    {Op::kCholesky, 0},
                                    {Op::kSolve, 1},
                                    {Op::kSolve, 40}}) {
    SCOPED_TRACE(Cat(OperationOf(op).name, ' ', columns));
    std::vector<Operand> operands = {good};
    if (op == Op::kSolve) operands.emplace_back(RightHandSides(good, columns));
    const auto expected = RunMixed(op, operands);
    operands[0] = a;
    const auto results = RunMixed(op, operands);
    const int direct = IsSpectral(op) ? 0 : 1;
    const std::array infos = {kInfoNotFinite, 0, 5 * direct, 0, 0, kInfoNotFinite, 0, 41 * direct};
    for (size_t t = 0; t < a.size(); ++t) {
      SCOPED_TRACE(NameItem(a, t));
      EXPECT_EQ(results[t].info, infos.at(t));
      if (infos.at(t) != 0) {
        EXPECT_TRUE(std::ranges::all_of(results[t].outputs, &Matrix::AllNan));
      } else if (a[t] == good[t]) {
        EXPECT_EQ(results[t].outputs, expected[t].outputs);
      }
    }
  }
}

std::vector<Operand> MixedSamples(Generator& make, const Operation& operation,
                                  std::initializer_list<int64_t> orders) {
  std::vector<Operand> operands = Samples(make, operation, 1, 0);
  for (const int64_t n : orders) {
    const std::vector<Operand> one = Samples(make, operation, n, 1);
    for (size_t k = 0; k < one.size(); ++k) operands[k].matrices.push_back(one[k].matrices[0]);
  }
  return operands;
}

TEST_P(Mixed, EveryOperationGivesEachItemWhatACallOfItsOwnWould) {
  for (const auto& [operation, options] : AllCalls()) {
    if (operation.op == Op::kAdd || operation.op == Op::kSum) continue;
    const std::vector<Operand> operands = MixedSamples(make, operation, {3, 6, 3, 4, 4, 9, 6});
    std::vector<Result> expected;
    for (size_t t = 0; t < operands[0].matrices.size(); ++t) {
      std::vector<Operand> alone = operands;
      for (Operand& operand : alone) operand.matrices = {operand.matrices[t]};
      expected.push_back(Run(operation.op, alone, options)[0]);
    }
    Manner manner;
    const auto results = RunMixed(operation.op, operands, options);
    EXPECT_TRUE(manner.findings.checked_all && manner.findings.missed.empty()) << operation.name;
    for (size_t t = 0; t < results.size(); ++t) {
      SCOPED_TRACE(Cat(operation.name, ", item ", t));
      EXPECT_EQ(results[t].info, expected[t].info);
      for (size_t k = 0; k < expected[t].outputs.size(); ++k) {
        // A vector's phase is free.
        const auto moduli = [](const Matrix& x) {
          return Matrix::Of(x.rows, x.cols,
                            [&](int64_t i, int64_t j) { return std::abs(x(i, j)); });
        };
        EXPECT_LE((moduli(results[t][k]) - moduli(expected[t][k])).Norm(),
                  std::sqrt(eps()) * expected[t][k].Norm());
      }
    }
  }
}

TEST_P(Mixed, ASpoiltItemAloneMissesItsCheck) {
  for (const Op op : {Op::kEigh, Op::kSvd, Op::kSolve, Op::kCholesky, Op::kQr}) {
    std::vector<Operand> operands = MixedSamples(make, OperationOf(op), {5, 0, 7, 34, 6, 5});
    if (op == Op::kEigh) operands.pop_back();
    const auto expected = RunMixed(op, operands);
    for (uint64_t seed = 0; seed < 4; ++seed) {
      Manner manner;
      manner.attempt = {.checking = {Coverage::kAll, seed}, .corrupt = true};
      const auto results = RunMixed(op, operands);
      Indices spoilt;
      for (int64_t t = 0; t < std::ssize(results); ++t) {
        if (results[t].outputs != expected[t].outputs) spoilt.push_back(t);
      }
      EXPECT_EQ(spoilt.size(), 1U) << OperationOf(op).name;
      EXPECT_EQ(manner.findings.missed, spoilt) << OperationOf(op).name;
    }
  }
}

// On a GPU the library gets them, and it owes the filling nothing.
TEST_P(Mixed, ItemsOnWhichTheIterationGivesUpAreStillRight) {
  Matrices a;
  for (const int64_t n : {6, 7, 5, 58, 60}) {
    const Matrix g = make.Random(n, n - 2);
    a.push_back(make.Round(g * g.Adjoint()));
  }
  Manner manner;
  manner.impatient = true;
  for (const Op op : {Op::kEigh, Op::kEigvalsh, Op::kSvd, Op::kSvdvals}) {
    for (const Result& result : RunMixed(op, {a})) EXPECT_EQ(result.info, 0);
    EXPECT_TRUE(manner.findings.checked_all);
    EXPECT_EQ(manner.findings.missed, Indices()) << OperationOf(op).name;
  }
}

}  // namespace
}  // namespace linalgd::test
