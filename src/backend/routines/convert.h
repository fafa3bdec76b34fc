#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "backend/routines/primitives.h"
#include "backend/task.h"

namespace linalgd::routines {

template <class To, class From>
LINALGD_HD To Converted(From x) {
  if constexpr (std::is_integral_v<To>) {
    return std::abs(x) <= std::numeric_limits<To>::max() && x == std::trunc(x) ? static_cast<To>(x)
                                                                               : 0;
  } else if constexpr (std::is_integral_v<From>) {
    return Convert<To>(static_cast<double>(x));
  } else {
    return Convert<To>(x);
  }
}

template <class To, class From, class Device>
void ConvertEntries(Device& device, const Task& task) {
  const Stack<From> source = task.Distinct<From>(0);
  const Stack<To> target = task.Output<To>(0);
  device.ForEach(source.count, source.rows, 1, [=] LINALGD_HD(int64_t b, int64_t k, int64_t) {
    target.Matrix(b)[k] = Converted<To>(source.Matrix(b)[k]);
  });
}

// Queues a plan from PlanConversion(), whose operand alone may be of integers.
template <class Device>
void RunConversion(Device& device, const Task& task) {
  const DType to = task.spec(kFirstOutput).dtype;
  if (to == DType::kInt32) return ConvertEntries<int32_t, double>(device, task);
  VisitScalar(to, [&]<class To>(To) {
    if (task.dtype() == DType::kInt32) return ConvertEntries<To, int32_t>(device, task);
    VisitScalar(task.dtype(), [&]<class From>(From) { ConvertEntries<To, From>(device, task); });
  });
}

}  // namespace linalgd::routines
