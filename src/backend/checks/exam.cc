#include "backend/checks/exam.h"

#include <algorithm>
#include <cmath>

namespace linalgd::checks {
namespace {

// The tolerance in units of the root of the order times epsilon. Rounding errors stay well under
// it, and an entry that is off by 10^4 times the order in those units is far above it.
constexpr double kTolerance = 20;

// Views count rows and columns in 32 bits.
constexpr int64_t kLongestSide = int64_t{1} << 29;

// A check reads a broadcast operand anew for each matrix, which may cost far more than the task.
int64_t SampleStride(const Task& task) {
  double each = 0;
  for (int tensor = 0; tensor < kTensors; ++tensor) each += task.spec(tensor).bytes();
  return std::max<int64_t>(each * task.count() / task.problem().bytes(), 1);
}

// A vector is as long as a side, whatever the other side is. So the vectors for a very thin or an
// empty matrix could take far more memory, or time, than its task.
bool IsAffordable(const Task& task, const Exam& exam) {
  constexpr double kBytesOfAnyTask = 64 << 20;
  constexpr double kMultipleOfTask = 8;
  double bytes = static_cast<double>(sizeof(Number)) * (exam.vectors + 1) * exam.longest;
  if (task.spec(0).bytes() == 0) bytes *= task.count();
  return bytes <= std::max(kBytesOfAnyTask, kMultipleOfTask * task.problem().bytes());
}

}  // namespace

std::optional<Exam> SetExam(const Task& task, const Checking& checking, bool untrusted) {
  const Coverage coverage =
      untrusted && checking.coverage != Coverage::kNone ? Coverage::kAll : checking.coverage;
  if (coverage < Coverage::kSample || task.count() == 0) return {};

  Exam exam{.op = task.op(), .options = task.options(), .seed = Scramble(checking.seed)};
  for (int tensor = 0; tensor < kTensors; ++tensor) {
    const MatrixSpec& spec = task.spec(tensor);
    const int64_t longer = std::max(spec.rows, spec.cols);
    if (longer > kLongestSide) return {};
    exam.tensors[tensor] = {task.Distinct<std::byte>(tensor).data,
                            tensor < kMaxOperands ? task.map(tensor) : BatchMap(),
                            spec.bytes(),
                            static_cast<int>(spec.rows),
                            static_cast<int>(spec.cols),
                            spec.dtype};
    exam.longest = std::max(exam.longest, static_cast<int>(longer));
  }
  const int order = std::max({exam.tensors[0].rows, exam.tensors[0].cols, 1});
  VisitScalar(task.dtype(), [&]<class T>(T) {
    exam.rcond = task.Rcond<T>();
    exam.tolerance = kTolerance * std::sqrt(task.op() == Op::kAdd ? 1 : order) * kEpsilon<T>;
  });
  if (task.op() == Op::kAdd || task.op() == Op::kSum) exam.longest = 0;
  // The check's own sums may drift by this much, which matters only in long lines of doubles.
  exam.tolerance += exam.longest * kEpsilon<double> / 2;
  // Where checks cost the most beside the work, they are written to need less room, so that more of
  // them fit a multiprocessor.
  const bool is_lean =
      task.op() == Op::kSolve || task.op() == Op::kCholeskySolve || task.op() == Op::kLstsq;
  exam.vectors = is_lean ? 2 : 3;
  if (!IsAffordable(task, exam)) return {};
  exam.stride = coverage == Coverage::kAll ? 1 : SampleStride(task);
  exam.items = CeilDiv(task.count(), exam.stride);
  return exam;
}

}  // namespace linalgd::checks
