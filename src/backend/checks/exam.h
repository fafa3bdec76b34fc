// What the checks need to know of a task. It is plain data, so that a kernel can take it.
#pragma once

#include <cstdint>
#include <optional>

#include "backend/checks/scramble.h"
#include "backend/checks/view.h"
#include "backend/task.h"
#include "core/checking.h"

namespace linalgd::checks {

enum class Verdict : uint8_t {
  kPassed,  // Or the matrix has failed, and so has no answer that could be wrong.
  kMissed,
  kUncheckable,  // NaN or Inf in an operand has spread to the answer, as it should.
};

struct Exam {
  struct Tensor {
    const std::byte* data;
    BatchMap map;
    int64_t matrix_bytes;
    int rows;
    int cols;
    DType dtype;
  };

  Op op;
  Options options;
  Tensor tensors[kTensors];
  double rcond;
  // The error that passes, relative to the product of the norms in a claim.
  double tolerance;
  uint32_t seed;
  // How many vectors a check holds at once, and the most entries in one.
  int vectors;
  int longest;
  // Matrix number `item` x `stride` is checked, for each item below `items`.
  int64_t items;
  int64_t stride;

  LINALGD_HD View MatrixOf(int tensor, int64_t b) const {
    const Tensor& t = tensors[tensor];
    return {t.data + (t.map(b) * t.matrix_bytes), t.rows, t.cols, t.cols, 1, {}, t.dtype};
  }
};

// Nothing if no matrix is to be checked, or none can be. `untrusted` says that an eigensolver or an
// SVD that is not trusted had a part in the task.
std::optional<Exam> SetExam(const Task& task, const Checking& checking, bool untrusted);

}  // namespace linalgd::checks
