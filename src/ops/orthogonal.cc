#include <algorithm>

#include "ops/families.h"
#include "ops/planner.h"

namespace linalgd {
namespace {

double QrFlops(int64_t m, int64_t n) { return 2 * Volume(m, n, std::min(m, n)); }

void PlanQr(Planner& call) {
  const auto [m, n] = call.Matrix(0);
  const QrMode mode = call.options().mode;
  const int64_t inner = mode == QrMode::kComplete ? m : std::min(m, n);
  if (mode != QrMode::kR) call.Output("q", {m, inner});
  call.Output("r", {inner, n});
  call.SetCost({.factor_flops = QrFlops(m, n) + (4 * Volume(m, inner, std::min(m, n)))});
}

void PlanGeqrf(Planner& call) {
  const auto [m, n] = call.Matrix(0);
  call.Output("h", {m, n});
  call.Output("tau", {std::min(m, n)});
  call.SetCost({.factor_flops = QrFlops(m, n)});
}

// Declares `h` and `tau`, and returns the size of `h`.
Extent Reflectors(Planner& call) {
  const Extent h = call.Matrix(0);
  const int64_t most = std::min(h.rows, h.cols);
  if (call.Vector(1) > most) {
    call.Refuse(1, "have at most ", most, " entries in its last axis, one for each reflector in ",
                call.Mention(0));
  }
  return h;
}

void PlanOrgqr(Planner& call) {
  const auto [m, n] = Reflectors(call);
  call.Output("q", {m, std::min(m, n)});
  call.SetCost({.apply_flops = 2 * QrFlops(m, n)});
}

void PlanOrmqr(Planner& call) {
  const auto [m, n] = Reflectors(call);
  const Extent c = call.Matrix(2);
  const bool right = call.options().right;
  if ((right ? c.cols : c.rows) != m) {
    call.Refuse(2, "have ", m, right ? " columns" : " rows", " to match ", call.Mention(0));
  }
  call.Output("product", {c.rows, c.cols});
  call.SetCost({.apply_flops = 4 * Volume(c.rows, c.cols, std::min(m, n))});
}

void PlanLstsq(Planner& call) {
  call.CheckRcond();
  const auto [m, n] = call.Matrix(0);
  const int64_t k = std::min(m, n);
  const Columns columns = call.RightHandSide(1, m);
  call.Output("x", columns.WithRows(n));
  call.Output("residuals", RealOf(call.dtype()),
              columns.is_vector ? Shape{} : Shape{columns.count});
  call.Output("rank", DType::kInt32, {});
  // A matrix of doubtful rank takes an SVD, but most do not: a tenth of its cost keeps pieces
  // large, and is well inside the margin of a deadline.
  // Each matrix works on its own copy of `b`, even if it has no columns.
  const Cost svd = SvdCost(k, k);
  call.SetCost({.factor_flops = QrFlops(m, n) + (svd.factor_flops / 10),
                .apply_flops = 6 * Volume(m, n + 1, columns.count),
                .gpu_loop_seconds = svd.gpu_loop_seconds / 10});
}

}  // namespace

std::vector<Operation> OrthogonalOperations() {
  return {
      {Op::kQr, "qr", {{"a"}}, PlanQr},
      {Op::kGeqrf, "geqrf", {{"a"}}, PlanGeqrf},
      {Op::kOrgqr, "orgqr", {{"h"}, {"tau", Role::kVector}}, PlanOrgqr},
      {Op::kOrmqr, "ormqr", {{"h"}, {"tau", Role::kVector}, {"c"}}, PlanOrmqr},
      {Op::kLstsq, "lstsq", {{"a"}, {"b"}}, PlanLstsq, Cause::kNoConvergence},
  };
}

}  // namespace linalgd
