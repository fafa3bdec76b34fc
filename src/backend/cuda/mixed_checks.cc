#include <optional>
#include <vector>

#include "backend/checks/inspect.h"
#include "backend/cuda/kernels/checks.h"
#include "backend/cuda/mixed.h"
#include "backend/mixed.h"

namespace linalgd::cuda {

void InspectMixed(Context& context, const Kind& kind, const Mix& mix,
                  const PerTensor<std::byte*>& tensors, const Attempt& attempt,
                  Findings& findings) {
  const Checking& checking = attempt.checking;
  if (attempt.corrupt) {
    const int64_t item = ItemToSpoil(mix, checking.seed);
    const Task task(DenseProblem(kind, mix.ShapeOf(item), 1), TensorsOf(mix, item, tensors), {});
    checks::Spoil(context, task, checking.seed);
  }
  if (checking.coverage < (context.untrusted ? Coverage::kUntrusted : Coverage::kSample)) return;

  bool has_all = true;
  std::vector<checks::Exam> exams;
  std::vector<int64_t> exam_of_shape;
  for (const ItemShape& shape : mix.shapes()) {
    std::optional<checks::Exam> exam;
    if (HasElements(shape)) {
      exam =
          checks::SetExam({DenseProblem(kind, shape, 1), tensors, {}}, checking, context.untrusted);
      has_all &= exam.has_value();
    }
    exam_of_shape.push_back(exam ? std::ssize(exams) : -1);
    if (exam) exams.push_back(*exam);
  }
  std::vector<ExamItem> items;
  Indices numbers;
  items.reserve(mix.count());
  numbers.reserve(mix.count());
  for (int64_t item = 0; item < mix.count(); ++item) {
    const int64_t exam = exam_of_shape[mix.items()[item]];
    if (exam < 0) continue;
    items.push_back({exam, mix.StartOf(item)});
    numbers.push_back(item);
  }
  std::vector<checks::Verdict> verdicts;
  try {
    if (!items.empty()) verdicts = Examine(context, exams, items);
  } catch (const BackendError& error) {
    // An answer that there is no room to check is still an answer.
    if (error.trouble() != Trouble::kOutOfMemory) throw;
    return;
  }
  findings.checked_all = has_all;
  for (size_t k = 0; k < verdicts.size(); ++k) {
    if (verdicts[k] == checks::Verdict::kMissed) findings.missed.push_back(numbers[k]);
    if (verdicts[k] == checks::Verdict::kUncheckable) findings.uncheckable.push_back(numbers[k]);
  }
}

}  // namespace linalgd::cuda
