// Cholesky's factorization, in which only the matrices that fail are tried again with a larger
// diagonal.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend/routines/cholesky.h"

namespace linalgd::routines {

template <class T, class Device>
void CholeskyWithJitter(Device& device, const Task& task) {
  using R = Real<T>;
  const Stack<T> a = LoadHermitian<T>(device, task, 0);
  const int64_t n = a.rows;
  const Stack<T> l = NewCopy(device, a);
  const Infos infos = TryCholesky(device, l);
  const Stack<R> added = task.Output<R>(1);
  Clear(device, added);

  const OptionList<double>& jitter = task.options().jitter;
  Stack<T> tried;
  for (const double share : std::span(jitter.items).first(jitter.size)) {
    const std::vector<int32_t> verdicts = Fetch(device, infos);
    std::vector<int32_t> failed;
    for (int32_t b = 0; b < a.count; ++b)
      if (verdicts[b] != 0) failed.push_back(b);
    if (failed.empty()) break;
    if (!tried) tried = NewStack<T>(device, std::ssize(failed), n, n);
    tried.count = std::ssize(failed);
    const BatchMap to_batch = NewMap(device, failed);
    device.Reduce(
        tried.count, n, 0.0,
        [=] LINALGD_HD(int64_t b, int64_t k) { return double{Re(a(to_batch(b), k, k))} / n; },
        Plus(),
        [=]
        LINALGD_HD(int64_t b, double mean) { added(to_batch(b)) = static_cast<R>(share * mean); });
    device.ForEach(tried.count, n, n, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
      tried(b, i, j) = a(to_batch(b), i, j) + T(i == j ? added(to_batch(b)) : 0);
    });
    const Infos outcomes = TryCholesky(device, tried);
    device.ForEach(tried.count, n, n, [=] LINALGD_HD(int64_t b, int64_t i, int64_t j) {
      l(to_batch(b), i, j) = tried(b, i, j);
      if (i + j == 0) infos(to_batch(b)) = outcomes(b);
    });
  }
  Report(device, task, infos);
  Copy(device, l, task.Output<T>(0), {.pattern = Pattern::Triangle(false), .trans = ToLower(task)});
}

}  // namespace linalgd::routines
