// What follows a task on any device: an injected corruption, and then the checks. A Device has:
//
//   Download(host, device, bytes), Upload(device, host, bytes)
//   untrusted         whether an eigensolver or an SVD that is not trusted has run
//   Examine(exam)     the verdict on each item, or none if all have passed
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "backend/backend.h"
#include "backend/checks/exam.h"

namespace linalgd::checks {

// Adds `share` of the matrix's norm to the modulus of one entry. False if there is no such norm.
template <class T, class Device>
bool SpoilEntry(Device& device, const Stack<T>& output, int64_t b, double share, uint32_t choice) {
  std::vector<T> entries(output.rows * output.cols);
  device.Download(entries.data(), output.Matrix(b), entries.size() * sizeof(T));
  double norm = 0;
  for (const T entry : entries) norm = std::hypot(norm, Abs(entry));
  if (norm == 0 || !std::isfinite(norm)) return false;
  const size_t place = choice % entries.size();
  const T entry = entries[place];
  const T direction = entry == T(0) ? T(1) : entry / Abs(entry);
  const T spoilt = entry + (direction * static_cast<Real<T>>(share * kEpsilon<T> * norm));
  device.Upload(output.Matrix(b) + place, &spoilt, sizeof(T));
  return true;
}

// Puts one floating entry off by the least that the checks promise to catch.
template <class Device>
void Spoil(Device& device, const Task& task, uint64_t seed) {
  constexpr double kEpsilonsPerRow = 1e4;
  const double share = kEpsilonsPerRow * std::max(task.spec(0).rows, task.spec(0).cols);
  uint32_t bits = Scramble(~seed);
  const auto draw = [&] { return bits = Scramble(bits + 1); };
  const int64_t b = draw() % task.count();
  int outputs = 0;
  while (outputs < kMaxOutputs && task.Has(kFirstOutput + outputs)) ++outputs;
  const int first = draw() % outputs;
  bool spoilt = false;
  for (int k = 0; k < outputs && !spoilt; ++k) {
    const int output = (first + k) % outputs;
    const DType dtype = task.spec(kFirstOutput + output).dtype;
    if (dtype == DType::kInt32) continue;
    VisitScalar(dtype, [&]<class T>(T) {
      spoilt = SpoilEntry(device, task.Output<T>(output), b, share, draw());
    });
  }
}

template <class Device>
void Inspect(Device& device, const Task& task, const Attempt& attempt, Findings& findings) {
  if (attempt.corrupt) Spoil(device, task, attempt.checking.seed);
  const std::optional<Exam> exam = SetExam(task, attempt.checking, device.untrusted);
  if (!exam) return;
  std::vector<Verdict> verdicts;
  try {
    verdicts = device.Examine(*exam);
  } catch (const BackendError& error) {
    // An answer that there is no room to check is still an answer.
    if (error.trouble() != Trouble::kOutOfMemory) throw;
    return;
  }
  findings.checked_all = exam->stride == 1;
  for (int64_t item = 0; item < std::ssize(verdicts); ++item) {
    if (verdicts[item] == Verdict::kPassed) continue;
    (verdicts[item] == Verdict::kMissed ? findings.missed : findings.uncheckable)
        .push_back(item * exam->stride);
  }
}

}  // namespace linalgd::checks
