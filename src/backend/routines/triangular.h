#pragma once

#include <cstdint>

#include "backend/routines/staging.h"

namespace linalgd::routines {

// Gives each matrix whose status is 0 the first k below n for which `bad(b, k)`, counted from 1.
template <class Device, class Bad>
void FindFirst(Device& device, int64_t n, Infos infos, Bad bad) {
  // Distances from the end, so that the first has the largest.
  device.Reduce(
      infos.count, n, int64_t{0},
      [=] LINALGD_HD(int64_t b, int64_t k) { return bad(b, k) ? n - k : 0; }, Larger(),
      [=] LINALGD_HD(int64_t b, int64_t distance) {
        if (distance != 0 && infos(b) == 0) infos(b) = static_cast<int32_t>(n - distance + 1);
      });
}

// Reports the first zero on each diagonal of an operand's distinct matrices, and retires those.
template <class Device, class T>
void RetireSingular(Device& device, const Task& task, int operand, Stack<T> a) {
  const Infos infos = NewInfos(device, a.count);
  FindFirst(device, a.rows, infos,
            [=] LINALGD_HD(int64_t b, int64_t k) { return a(b, k, k) == T(0); });
  Report(device, task, task.Spread(operand, infos));
  Retire(device, a, infos);
}

template <class T, class Device>
void SolveTriangular(Device& device, const Task& task) {
  const Options& options = task.options();
  const Pattern pattern = Pattern::Triangle(
      options.is_upper(), options.unit_diagonal ? Pattern::kOnes : Pattern::kStored);
  const Stack<T> a = Load<T>(device, task, 0, {.pattern = pattern});
  RetireSingular(device, task, 0, a);
  const Stack<T> x = LoadForEach<T>(device, task, 1);
  Trsm(device, {.upper = options.is_upper(), .trans = options.trans}, task.Spread(0, a), x);
  Copy(device, x, task.Output<T>(0));
}

}  // namespace linalgd::routines
