// Moves matrices between a task's row-major tensors and the column-major scratch that libraries
// take, and keeps the task's `info`.
#pragma once

#include <cstdint>

#include "backend/routines/primitives.h"
#include "backend/task.h"
#include "core/info.h"

namespace linalgd::routines {

struct CopyOptions {
  Pattern pattern;  // Of the source, before `trans`.
  Transpose trans = Transpose::kNo;
  Stack<int32_t> rows_from;  // Row i of the target is row rows_from(b, i) of the source.
  Stack<int32_t> rows_to;    // Row i of the source is row rows_to(b, i) of the target.
  bool by_rows = false;      // How a new copy lies.
  Infos screen;              // If present, it is set for a matrix with NaN or Inf.
};

// The source's size decides how much is copied.
template <class Device, class T>
void Copy(Device& device, Stack<T> from, Stack<T> to, CopyOptions options = {}) {
  if (options.trans != Transpose::kNo) to = to.Transposed();
  if ((!kIsComplex<T> || options.trans != Transpose::kConjugate) && !options.rows_to &&
      CopyQuickly(device, from, to, options.pattern, options.rows_from, options.screen)) {
    return;
  }
  // Neighbouring threads write neighbouring entries.
  const bool by_rows = LiesByRows(to);
  device.template Move<T>(
      from.count, by_rows ? from.cols : from.rows, by_rows ? from.rows : from.cols,
      by_rows != LiesByRows(from),
      [=] LINALGD_HD(int64_t b, int64_t inner, int64_t outer) -> T {
        const int64_t i = by_rows ? outer : inner;
        const int64_t row = options.rows_from ? options.rows_from(b, i) : i;
        return options.pattern.Read(from, b, row, by_rows ? inner : outer);
      },
      [=] LINALGD_HD(int64_t b, int64_t inner, int64_t outer, T value) {
        const int64_t i = by_rows ? outer : inner;
        if (options.screen && !IsFinite(value)) options.screen(b) = kInfoNotFinite;
        to(b, options.rows_to ? options.rows_to(b, i) : i, by_rows ? inner : outer) =
            options.trans == Transpose::kConjugate ? Conj(value) : value;
      });
}

template <class Device, class T>
Stack<T> NewCopy(Device& device, Stack<T> from, CopyOptions options = {}) {
  const Stack<T> shape = options.trans == Transpose::kNo ? from : from.Transposed();
  const Stack<T> copy = NewStack<T>(device, shape.count, shape.rows, shape.cols, options.by_rows);
  Copy(device, from, copy, options);
  return copy;
}

// Of two verdicts on a matrix, the one to report: bad input goes before what it may have caused.
LINALGD_HD inline int32_t Graver(int32_t first, int32_t second) {
  if (first == kInfoNotFinite || second == kInfoNotFinite) return kInfoNotFinite;
  return first == 0 || second == kInfoInvalidPivots ? second : first;
}

// Adds verdicts, one for each matrix of the batch, to `info`. Positive ones are raised by `offset`.
template <class Device>
void Report(Device& device, const Task& task, Infos infos, int32_t offset = 0) {
  const Infos info = task.info();
  device.ForEach(info.count, 1, 1, [=] LINALGD_HD(int64_t b, int64_t, int64_t) {
    const int32_t verdict = infos(b);
    if (verdict != 0) info(b) = Graver(info(b), verdict > 0 ? verdict + offset : verdict);
  });
}

// Replaces the matrices whose status is not 0 by the identity, so that later steps stay finite.
template <class Device, class T>
void Retire(Device& device, Stack<T> a, Infos infos) {
  device.ForEachIf(
      a.count, a.rows * a.cols, [=] LINALGD_HD(int64_t b) { return infos(b) != 0; },
      [=] LINALGD_HD(int64_t b, int64_t k) {
        a(b, k % a.rows, k / a.rows) = T(k % a.rows == k / a.rows ? 1 : 0);
      });
}

// Copies to scratch, and puts the identity in place of each matrix that holds NaN or Inf, so that
// no library meets one. It is the copy that is screened, since a client can rewrite an operand in
// shared memory at any moment. `to_copy` leads from the batch to the copies, which are made in
// `home` if that is present.
template <class Device, class T>
Stack<T> LoadScreened(Device& device, const Task& task, Stack<T> from, BatchMap to_copy,
                      CopyOptions options, Stack<T> home = {}) {
  const Infos infos = options.screen = NewInfos(device, from.count);
  if (home) Copy(device, from, home, options);
  const Stack<T> copy = home ? home : NewCopy(device, from, options);
  Report(device, task, infos.Through(to_copy, task.count()));
  Retire(device, copy, infos);
  return copy;
}

// The distinct matrices of an operand.
template <class T, class Device>
Stack<T> Load(Device& device, const Task& task, int operand, CopyOptions options = {},
              Stack<T> home = {}) {
  return LoadScreened(device, task, task.Distinct<T>(operand), task.map(operand), options, home);
}

// The same, with both triangles filled from the one that `upper` names.
template <class T, class Device>
Stack<T> LoadHermitian(Device& device, const Task& task, int operand) {
  return Load<T>(device, task, operand, {.pattern = Pattern::Hermitian(task.options().is_upper())});
}

// A copy for each matrix of the batch: for an operand that a result overwrites.
template <class T, class Device>
Stack<T> LoadForEach(Device& device, const Task& task, int operand, CopyOptions options = {}) {
  return LoadScreened(device, task, task.Operand<T>(operand), {}, options);
}

// Fails the matrices whose part of the answer has left the range. `a` has one for each of the
// batch.
template <class Device, class T>
void ReportOverflow(Device& device, const Task& task, Stack<T> a) {
  const Infos info = task.info();
  device.ForEach(a.count, a.rows, a.cols, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
    if (!IsFinite(a(b, i, j)) && info(b) == 0) info(b) = kInfoOverflow;
  });
}

// Blanks an output of the failed matrices. With `keep_positive`, only bad input counts.
template <class Device, class T>
void BlankFailures(Device& device, Infos info, Stack<T> output, bool keep_positive) {
  device.ForEachIf(
      output.count, output.rows * output.cols,
      [=] LINALGD_HD(int64_t b) { return keep_positive ? info(b) < 0 : info(b) != 0; },
      [=] LINALGD_HD(int64_t b, int64_t k) { output.Matrix(b)[k] = Blank<T>(); });
}

}  // namespace linalgd::routines
