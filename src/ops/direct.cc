#include <algorithm>

#include "ops/families.h"
#include "ops/planner.h"

namespace linalgd {
namespace {

double LuFlops(int64_t n) { return Volume(n, n, n) * 2 / 3; }

// A solve with the square operand 0, whose right-hand side is the operand `b`.
void PlanSystem(Planner& call, int b, bool factors) {
  const int64_t n = call.Square(0);
  const Columns columns = call.RightHandSide(b, n);
  call.Output("x", columns.WithRows(n));
  call.SetCost({.factor_flops = factors ? LuFlops(n) : Volume(n, n),
                .apply_flops = 2 * Volume(n, n, columns.count)});
}

void PlanSolve(Planner& call) { PlanSystem(call, 1, true); }

void PlanCholeskySolve(Planner& call) { PlanSystem(call, 1, false); }

void PlanSolveTriangular(Planner& call) {
  if (!call.options().upper.has_value()) Reject("`upper` has no default and must be set");
  PlanSystem(call, 1, false);
}

void PlanLuSolve(Planner& call) {
  PlanSystem(call, 2, false);
  const int64_t n = call.ShapeOf(0).back();
  if (call.Vector(1) != n) {
    call.Refuse(1, "have ", n, " entries in its last axis to match ", call.Mention(0));
  }
}

void PlanInverse(Planner& call) {
  const int64_t n = call.Square(0);
  call.Output("inverse", {n, n});
  call.SetCost({.factor_flops = 4 * LuFlops(n)});
}

void PlanDet(Planner& call) {
  call.SetCost({.factor_flops = LuFlops(call.Square(0))});
  call.Output("det", {});
}

void PlanSlogdet(Planner& call) {
  call.SetCost({.factor_flops = LuFlops(call.Square(0))});
  call.Output("sign", {});
  call.Output("logabsdet", RealOf(call.dtype()), {});
}

void PlanCholesky(Planner& call) {
  const int64_t n = call.Square(0);
  call.Output("factor", {n, n});
  call.SetCost({.factor_flops = LuFlops(n) / 2});
}

void PlanLuFactor(Planner& call) {
  const auto [m, n] = call.Matrix(0);
  call.Output("lu", {m, n});
  call.Output("pivots", DType::kInt32, {std::min(m, n)});
  call.SetCost({.factor_flops = Volume(m, n, std::min(m, n))});
}

}  // namespace

std::vector<Operation> DirectOperations() {
  constexpr Cause kSingular = Cause::kSingular;
  return {
      {Op::kSolve, "solve", {{"a"}, {"b"}}, PlanSolve, kSingular},
      {Op::kInv, "inv", {{"a"}}, PlanInverse, kSingular},
      {Op::kDet, "det", {{"a"}}, PlanDet},
      {Op::kSlogdet, "slogdet", {{"a"}}, PlanSlogdet},
      {Op::kCholesky, "cholesky", {{"a"}}, PlanCholesky, Cause::kNotPositiveDefinite},
      {Op::kCholeskySolve, "cholesky_solve", {{"factor"}, {"b"}}, PlanCholeskySolve, kSingular},
      {Op::kCholeskyInverse, "cholesky_inverse", {{"factor"}}, PlanInverse, kSingular},
      {Op::kLuFactor, "lu_factor", {{"a"}}, PlanLuFactor, kSingular},
      {Op::kLuSolve,
       "lu_solve",
       {{"lu"}, {"pivots", Role::kPivots}, {"b"}},
       PlanLuSolve,
       kSingular},
      {Op::kSolveTriangular, "solve_triangular", {{"a"}, {"b"}}, PlanSolveTriangular, kSingular},
  };
}

}  // namespace linalgd
