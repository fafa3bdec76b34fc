// The way into the checks. They are written once, for four types and for any device, and share no
// code with the routines whose answers they judge.
#pragma once

#include <cstdint>

#include "backend/checks/dispatch.h"

namespace linalgd::checks {

// Judges matrix b of the batch. Behind a call, the examiner's state would leave the registers.
template <class Team>
LINALGD_HD LINALGD_INLINE Verdict Examine(Team team, const Exam& exam, int64_t b,
                                          const Number* probe, Number* room) {
  Examiner<Team> e(team, exam, b, probe, room);
  RunCheck(exam.op, e);
  // The blanks of a failed matrix went through the check only to keep the teams in step. A singular
  // matrix still has factors.
  const int32_t info = exam.MatrixOf(kInfoTensor, b).Integer();
  const bool has_answer =
      info == 0 || (info > 0 && KeepsSingularFactors(exam.op) && !exam.options.no_pivot);
  return has_answer ? e.verdict() : Verdict::kPassed;
}

}  // namespace linalgd::checks
