#include <algorithm>

#include "ops/families.h"
#include "ops/planner.h"

namespace linalgd {
namespace {

// Beyond this order a GPU takes an SVD or a general eigenproblem one matrix at a time.
constexpr int64_t kLargestBatchedOrder = 512;

// One iterative cuSOLVER call is bound by launches, so its time grows with the order.
double LoopSeconds(int64_t n) {
  return n > kLargestBatchedOrder ? 1e-4 * static_cast<double>(n) : 0;
}

template <bool kVectors>
void PlanEigh(Planner& call) {
  const int64_t n = call.Square(0);
  if (call.Has(1) && call.Square(1) != n) {
    call.Refuse(1, "have the order ", n, " of ", call.Mention(0));
  }
  call.Output("eigenvalues", RealOf(call.dtype()), {n});
  if (kVectors) call.Output("eigenvectors", {n, n});
  call.SetCost({.apply_flops = 10 * Volume(n, n, n + 50)});
}

template <bool kVectors>
void PlanEig(Planner& call) {
  const int64_t n = call.Square(0);
  call.Output("eigenvalues", ComplexOf(call.dtype()), {n});
  if (kVectors) call.Output("eigenvectors", ComplexOf(call.dtype()), {n, n});
  call.SetCost({.factor_flops = 30 * Volume(n, n, n + 50), .gpu_loop_seconds = LoopSeconds(n)});
}

void PlanSvd(Planner& call) {
  const auto [m, n] = call.Matrix(0);
  const int64_t k = std::min(m, n);
  const bool thin = call.options().thin;
  call.Output("u", {m, thin ? k : m});
  call.Output("s", RealOf(call.dtype()), {k});
  call.Output("vh", {thin ? k : n, n});
  Cost cost = SvdCost(m, n);
  if (!thin) cost.apply_flops = 4 * Volume(m, n, std::max(m, n));
  call.SetCost(cost);
}

void PlanSvdvals(Planner& call) {
  const auto [m, n] = call.Matrix(0);
  call.Output("s", RealOf(call.dtype()), {std::min(m, n)});
  call.SetCost(SvdCost(m, n));
}

void PlanPinv(Planner& call) {
  call.CheckRcond();
  const auto [m, n] = call.Matrix(0);
  call.Output("pinv", {n, m});
  call.SetCost(SvdCost(m, n));
}

}  // namespace

Cost SvdCost(int64_t m, int64_t n) {
  const int64_t k = std::min(m, n);
  return {.factor_flops = (6 * Volume(m, n, k)) + (20 * Volume(k, k, k + 50)),
          .gpu_loop_seconds = LoopSeconds(k)};
}

std::vector<Operation> SpectralOperations() {
  constexpr Cause kStuck = Cause::kNoConvergence;
  constexpr Cause kIndefinite = Cause::kNotPositiveDefinite;
  const std::vector<Parameter> pencil = {{"a"}, {"b", Role::kOptional}};
  return {
      {Op::kEigh, "eigh", pencil, PlanEigh<true>, kStuck, kIndefinite},
      {Op::kEigvalsh, "eigvalsh", pencil, PlanEigh<false>, kStuck, kIndefinite},
      {Op::kEig, "eig", {{"a"}}, PlanEig<true>, kStuck},
      {Op::kEigvals, "eigvals", {{"a"}}, PlanEig<false>, kStuck},
      {Op::kSvd, "svd", {{"a"}}, PlanSvd, kStuck},
      {Op::kSvdvals, "svdvals", {{"a"}}, PlanSvdvals, kStuck},
      {Op::kPinv, "pinv", {{"a"}}, PlanPinv, kStuck},
  };
}

}  // namespace linalgd
