#include "ops/irregular.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/flops.h"

namespace linalgd {
namespace {

void CheckScalars(const Planner& call) {
  if (IsComplex(call.dtype())) return;
  for (const auto& [name, value] : {std::pair{"alpha_imag", call.options().alpha_imag},
                                    std::pair{"beta_imag", call.options().beta_imag}}) {
    if (value != 0) {
      Reject("`", name, "` is ", value, ", but the operands are ", Name(call.dtype()));
    }
  }
}

// Declares a factor of a product, and returns its size after `trans`. With one axis, it is a row
// on the left and a column on the right.
Extent Factor(Planner& call, int operand, Transpose trans) {
  const auto flip = [&](Extent e) { return trans == Transpose::kNo ? e : Extent{e.cols, e.rows}; };
  if (call.ShapeOf(operand).size() > 1) return flip(call.Matrix(operand));
  const int64_t length = call.Vector(operand);
  const Extent used = operand == 0 ? Extent{1, length} : Extent{length, 1};
  call.Declare(operand, 1, flip(used));
  return used;
}

}  // namespace

void PlanMatmul(Planner& call) {
  CheckScalars(call);
  const Extent a = Factor(call, 0, call.options().trans_a);
  const Extent b = Factor(call, 1, call.options().trans_b);
  if (a.cols != b.rows) {
    call.Refuse(1, "give the product ", a.cols, " rows to match ", call.Mention(0), ", not ",
                b.rows);
  }
  Shape product;
  if (call.ShapeOf(0).size() > 1) product.push_back(a.rows);
  if (call.ShapeOf(1).size() > 1) product.push_back(b.cols);
  if (call.Has(2)) {
    const Shape& c = call.ShapeOf(2);
    if (c.size() < product.size() || !std::equal(product.rbegin(), product.rend(), c.rbegin())) {
      call.Refuse(2, "end in the product's axes ", ToString(product));
    }
    call.Declare(2, static_cast<int>(product.size()), {a.rows, b.cols});
  }
  call.Output("product", product);
  call.SetCost({.apply_flops = 2 * Volume(a.rows, a.cols, b.cols)});
}

// Every axis broadcasts, so the "matrix" is those of the last two axes that agree.
void PlanAdd(Planner& call) {
  CheckScalars(call);
  const Shape& a = call.ShapeOf(0);
  const Shape& b = call.ShapeOf(1);
  if (!Broadcast(a, b)) call.Refuse(1, "broadcast with ", call.Mention(0));
  const auto differ = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first;
  const int axes = std::min(static_cast<int>(differ - a.rbegin()), 2);
  const Shape common(a.end() - axes, a.end());
  for (const int operand : {0, 1}) call.Declare(operand, axes, {Product(common), 1});
  call.Output("sum", common);
  call.SetCost({.apply_flops = Volume(2, Product(common))});
}

// The "matrix" has the summed axis as its rows and all later axes as its columns.
void PlanSum(Planner& call) {
  const int64_t given = call.options().axis.value_or(0);
  const Shape& a = call.ShapeOf(0);
  const int rank = static_cast<int>(a.size());
  if (given < -rank || given >= rank) {
    Reject("`axis` ", given, " is out of range for ", call.Mention(0));
  }
  const int axis = static_cast<int>(given < 0 ? given + rank : given);
  const Shape inner(a.begin() + axis + 1, a.end());
  call.Declare(0, rank - axis, {a[axis], Product(inner)});
  call.Output("sum", inner);
  call.SetCost({.apply_flops = Volume(a[axis], Product(inner))});
}

void CheckRcond(const Planner& call) {
  const double rcond = call.options().rcond.value_or(0);
  if (!std::isfinite(rcond) || rcond < 0) {
    Reject("`rcond` is ", rcond, "; expected a finite number that is not negative");
  }
}

void CheckTruncation(const Planner& call) {
  CheckRcond(call);
  if (!call.Has(1)) Reject("`rcond` needs `b`, whose directions it leaves out");
  if (call.options().subset_by_index.size > 0)
    Reject("`rcond` and `subset_by_index` exclude each other");
}

void CheckPower(const Planner& call) {
  const double p = call.options().p.value_or(0);
  if (!std::isfinite(p)) Reject("`p` is ", p, "; expected a finite number");
}

void CheckJitter(const Planner& call) {
  for (const double share : call.options().jitter.items) {
    if (!std::isfinite(share) || share < 0)
      Reject("`jitter` has ", share, "; expected finite numbers that are not negative");
  }
}

void CheckReflectors(const Planner& call, int64_t count, int64_t most) {
  if (count > most) {
    call.Refuse(1, "have at most ", most, " entries in its last axis, one for each reflector in ",
                call.Mention(0));
  }
}

int64_t CountSubset(const Planner& call, int64_t most) {
  const auto& subset = call.options().subset_by_index;
  if (subset.size != 2) Reject("`subset_by_index` has one item; expected the first and the last");
  const auto [first, last] = subset.items;
  if (first < 0 || first > last || last >= most) {
    Reject("`subset_by_index` is (", first, ", ", last, "); expected 0 <= first <= last < ", most,
           ", the order of ", call.Mention(0));
  }
  return last - first + 1;
}

int64_t CountLargest(const Planner& call, int64_t most) {
  const int64_t k = call.options().k.value_or(0);
  if (k < 1 || k > most) {
    Reject("`k` is ", k, "; expected 1 <= k <= ", most, ", the shorter side of ", call.Mention(0));
  }
  return k;
}

}  // namespace linalgd
