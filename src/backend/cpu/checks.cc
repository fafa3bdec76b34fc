// Runs the checks on one thread.
#include <memory>
#include <new>

#include "backend/checks/examine.h"
#include "backend/cpu/device.h"

namespace linalgd::cpu {
namespace {

struct Alone {
  static constexpr bool kReadsOnlyFloats = false;
  static constexpr int lane = 0;
  static constexpr int size = 1;

  static void Sync() {}
  static double Sum(double value) { return value; }
  static checks::Sharing Share(int /*lines*/, int /*length*/, bool /*by_rows*/, int /*widest*/) {
    return {};
  }
  static void SumOfShare(checks::Number* /*sums*/, checks::Sharing /*sharing*/) {}
  static bool AnyInStep(bool condition) { return condition; }
};

}  // namespace

std::vector<checks::Verdict> Device::Examine(const checks::Exam& exam) {
  const std::unique_ptr<checks::Number[]> room(
      new (std::nothrow) checks::Number[int64_t{1 + exam.vectors} * exam.longest]);
  if (!room) throw BackendError(Trouble::kOutOfMemory, "there is no room for a check");
  for (int k = 0; k < exam.longest; ++k) room[k] = checks::ProbeEntry(exam.seed, k);
  std::vector<checks::Verdict> verdicts(exam.items);
  for (int64_t item = 0; item < exam.items; ++item) {
    verdicts[item] =
        checks::Examine(Alone(), exam, item * exam.stride, room.get(), room.get() + exam.longest);
  }
  return verdicts;
}

}  // namespace linalgd::cpu
