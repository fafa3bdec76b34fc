#pragma once

#include "backend/routines/triangular.h"

namespace linalgd::routines {

// The work is done on L. A caller's U is its conjugate transpose.
inline Transpose ToLower(const Task& task) {
  return task.options().is_upper() ? Transpose::kConjugate : Transpose::kNo;
}

// Overwrites each matrix with L, and returns the order of any minor that fails.
template <class Device, class T>
Infos TryCholesky(Device& device, Stack<T> l) {
  const Infos infos = NewInfos(device, l.count);
  Potrf(device, l, infos);
  // An overflow on the way to a pivot makes it NaN, which libraries may take for positive.
  FindFirst(device, l.rows, infos,
            [=] LINALGD_HD(int64_t b, int64_t k) { return !IsFinite(l(b, k, k)); });
  return infos;
}

// The same for the distinct matrices of an operand. A failing minor is reported, plus `offset`.
template <class T, class Device>
Stack<T> FactorCholesky(Device& device, const Task& task, int operand, int32_t offset = 0) {
  const Stack<T> l = LoadHermitian<T>(device, task, operand);
  const Infos infos = TryCholesky(device, l);
  Report(device, task, task.Spread(operand, infos), offset);
  Retire(device, l, infos);
  return l;
}

template <class T, class Device>
void Cholesky(Device& device, const Task& task) {
  const Stack<T> out = task.Output<T>(0);
  if (!FactorsByRows(device, out)) {
    return Copy(device, FactorCholesky<T>(device, task, 0), out,
                {.pattern = Pattern::Triangle(false), .trans = ToLower(task)});
  }
  // The transpose of an upper triangle is the lower one of conj(A), whose factor is U^T.
  const bool upper = task.options().is_upper();
  Load<T>(device, task, 0, {.pattern = Pattern::Triangle(upper, Pattern::kReal)}, out);
  Report(device, task, TryCholesky(device, upper ? out.Transposed() : out));
}

// Overwrites x with the solution for the factor in operand 0.
template <class Device, class T>
void SolveWithCholesky(Device& device, const Task& task, Stack<T> x) {
  const Pattern pattern = Pattern::Triangle(task.options().is_upper());
  const Stack<T> l = Load<T>(device, task, 0, {.pattern = pattern, .trans = ToLower(task)});
  RetireSingular(device, task, 0, l);
  Trsm(device, {}, task.Spread(0, l), x);
  Trsm(device, {.trans = Transpose::kConjugate}, task.Spread(0, l), x);
}

template <class T, class Device>
void CholeskySolve(Device& device, const Task& task) {
  const Stack<T> x = LoadForEach<T>(device, task, 1);
  SolveWithCholesky(device, task, x);
  Copy(device, x, task.Output<T>(0));
}

template <class T, class Device>
void CholeskyInverse(Device& device, const Task& task) {
  const int64_t n = task.spec(0).rows;
  const Stack<T> x = NewIdentity<T>(device, task.count(), n, n);
  SolveWithCholesky(device, task, x);
  // One triangle and its mirror image, so that the inverse is exactly Hermitian.
  Copy(device, x, task.Output<T>(0), {.pattern = Pattern::Hermitian(false)});
}

}  // namespace linalgd::routines
