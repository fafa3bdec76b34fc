// Bunch and Kaufman's factorization of a lower triangle, in the form of LAPACK's sytrf and hetrf.
#pragma once

#include <cstdint>

#include "backend/routines/ldl_block.h"
#include "backend/routines/staging.h"

namespace linalgd::routines {

template <class T, class Device>
void LdlFactor(Device& device, const Task& task) {
  const Mirror mirror{task.options().symmetric};
  const Stack<T> a = Load<T>(device, task, 0, {.pattern = mirror.lower()});
  // LAPACK reads them back as indices, so they must not lie where a client can rewrite them.
  const Stack<int32_t> pivots = NewStack<int32_t>(device, a.count, a.rows);
  const Infos infos = NewInfos(device, a.count);
  Sytrf(device, a, mirror.symmetric, pivots, infos);
  Report(device, task, infos);
  Copy(device, a, task.Output<T>(0), {.pattern = Pattern::Triangle(false)});
  Copy(device, pivots, task.Output<int32_t>(1));
}

}  // namespace linalgd::routines
