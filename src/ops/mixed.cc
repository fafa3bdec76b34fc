#include "ops/mixed.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "core/error.h"
#include "ops/operation.h"

namespace linalgd {
namespace {

// What any item costs, however small it is.
constexpr double kFlopsOfAnItem = 1000;

// Returns how many items there are.
int64_t CheckLists(const Operation& operation, const Operands& operands, const MixedSizes& sizes) {
  if (operation.op == Op::kAdd || operation.op == Op::kSum)
    Reject("it knows no matrices, and so takes no `items`");
  const auto first =
      std::ranges::find(sizes, true, &std::optional<ItemSizes>::has_value) - sizes.begin();
  const std::string_view leader = operation.operands.at(first).name;
  const int64_t count = std::ssize(sizes.at(first).value_or(ItemSizes()).rows);
  if (count == 0 || count > kMostMixedItems)
    Reject('`', leader, "` has ", count, " `rows` in its `items`; expected 1 to ", kMostMixedItems);
  for (size_t operand = 0; operand < operation.operands.size(); ++operand) {
    if (!operands.at(operand).present()) continue;
    const std::string_view name = operation.operands[operand].name;
    const std::optional<ItemSizes>& own = sizes.at(operand);
    if (!own) Reject('`', name, "` must have `items`, since `", leader, "` has");
    if (std::ssize(own->rows) != count)
      Reject('`', name, "` has ", own->rows.size(), " items, but `", leader, "` has ", count);
    if (!own->columns.empty() && std::ssize(own->columns) != count) {
      Reject('`', name, "` has ", count, " `rows` and ", own->columns.size(),
             " `columns` in its `items`; expected as many, or no `columns` for vectors");
    }
  }
  return count;
}

// The rows and the columns of each operand.
using SizesOfItem = std::array<std::array<int32_t, 2>, kMaxOperands>;

SizesOfItem SizesOf(const MixedSizes& sizes, int64_t item) {
  SizesOfItem own{};
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    if (const auto& list = sizes.at(operand))
      own.at(operand) = {list->rows[item], list->columns.empty() ? 0 : list->columns[item]};
  }
  return own;
}

Plan PlanItem(const Operation& operation, Operands operands, const MixedSizes& sizes,
              const Options& options, int64_t item) {
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    const auto& list = sizes.at(operand);
    if (!list) continue;
    Shape& shape = operands.at(operand).shape = {list->rows[item]};
    if (!list->columns.empty()) shape.push_back(list->columns[item]);
  }
  Plan plan = MakePlan(operation, operands, options);
  for (int operand = 0; operand < kMaxOperands; ++operand) {
    if (plan.operand_batches.at(operand).empty()) continue;
    Reject(operation.name, ": `", plan.NameOf(operand),
           "` is a vector, so its `items` must have no `columns`");
  }
  return plan;
}

// Gives `plan` the packed tensors, if the operands are as long as their items need.
void Pack(Plan& plan, const Operands& operands, const PerTensor<int64_t>& elements) {
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    TensorSpec& spec = plan.tensors.at(tensor);
    if (!spec.present()) continue;
    spec.shape = {elements.at(tensor)};
    if (!Fits(spec)) {
      Fail(Reason::kCallTooLarge, "the items of `", plan.NameOf(tensor),
           "` have a size that overflows and passes any --host-memory");
    }
    if (tensor < kFirstOutput && operands.at(tensor).elements() != spec.elements()) {
      Reject('`', plan.NameOf(tensor), "` has the shape ", ToString(operands.at(tensor).shape),
             "; expected ", ToString(spec.shape), ", for the elements of all its items");
    }
  }
}

std::array<size_t, 3> FindHeaviestShapes(const Plan& plan) {
  const auto item = [&](size_t shape) {
    return DenseProblem(plan.problem.kind, plan.mix->shapes()[shape], 1);
  };
  const auto shapes = std::views::iota(size_t{0}, plan.item_costs.size());
  const auto slowest = [&](Processor processor) {
    return std::ranges::max(shapes, {}, [&](size_t shape) {
      return EstimateSeconds(plan.item_costs[shape], item(shape), processor);
    });
  };
  return {std::ranges::max(shapes, {}, [&](size_t shape) { return item(shape).bytes(); }),
          slowest(Processor::kCpu), slowest(Processor::kGpu)};
}

}  // namespace

Plan MakeMixedPlan(const Operation& operation, const Operands& operands, const MixedSizes& sizes,
                   const Options& options) {
  const int64_t count =
      Within([&] { return CheckLists(operation, operands, sizes); }, operation.name);
  Plan plan;
  std::map<SizesOfItem, uint16_t> numbers;
  std::vector<ItemShape> shapes;
  std::vector<Cost> costs;
  std::vector<uint16_t> items(count);
  PerTensor<int64_t> elements{};
  for (int64_t item = 0; item < count; ++item) {
    const auto [entry, is_new] = numbers.try_emplace(SizesOf(sizes, item), shapes.size());
    if (is_new) {
      if (std::ssize(shapes) == kMostMixedShapes)
        Reject(operation.name, ": its items have more than ", kMostMixedShapes, " distinct shapes");
      plan = Within([&] { return PlanItem(operation, operands, sizes, options, item); }, "item ",
                    item);
      shapes.push_back(plan.problem.kind.matrices);
      costs.push_back(plan.cost);
    }
    items[item] = entry->second;
    for (int tensor = 0; tensor < kTensors; ++tensor) {
      const MatrixSpec& matrix = shapes[entry->second].at(tensor);
      elements.at(tensor) = SumOfSizes(elements.at(tensor), matrix.rows * matrix.cols);
    }
  }
  Within([&] { Pack(plan, operands, elements); }, operation.name);
  plan.mix = std::make_shared<const Mix>(std::move(shapes), std::move(items));
  plan.problem = plan.mix->Flat(plan.problem.kind);
  plan.batch_shape = {count};
  plan.item_costs = std::move(costs);
  plan.heaviest_shapes = FindHeaviestShapes(plan);
  plan.cost = CostOfItems(plan, 0, count);
  return plan;
}

Cost CostOfItems(const Plan& plan, int64_t begin, int64_t count) {
  Cost total;
  for (const uint16_t shape : plan.mix->items().subspan(begin, count)) {
    const Cost& own = plan.item_costs[shape];
    total.factor_flops += own.factor_flops;
    total.apply_flops += own.apply_flops + kFlopsOfAnItem;
    total.gpu_loop_seconds += own.gpu_loop_seconds;
  }
  return total;
}

}  // namespace linalgd
