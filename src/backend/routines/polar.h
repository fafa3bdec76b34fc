// The polar decomposition, from the SVD. Unlike an iteration, that serves any rank.
#pragma once

#include "backend/routines/recompose.h"
#include "backend/routines/svd.h"

namespace linalgd::routines {

template <class T, class Device>
void Polar(Device& device, const Task& task) {
  const Transpose trans = ToTall(task);
  const Stack<T> a = Load<T>(device, task, 0, {.trans = trans});
  const Exponents exponents = Normalize(device, a);
  const SvdFactors<T> svd = Decompose(device, a, a.cols);
  Report(device, task, svd.infos);
  Gemm(device, {.a = svd.u, .b = svd.vh}, a);
  Copy(device, a, task.Output<T>(0), {.trans = trans});

  const Stack<T> v =
      trans == Transpose::kNo ? NewCopy(device, svd.vh, {.trans = Transpose::kConjugate}) : svd.u;
  const Stack<T> p = Recompose(device, v, svd.s);
  Rescale(device, p, exponents, -1);
  Copy(device, p, task.Output<T>(1), {.pattern = Pattern::Hermitian(false)});
  ReportOverflow(device, task, p);
}

}  // namespace linalgd::routines
