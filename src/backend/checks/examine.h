// The way into the checks. They are written once, for four types and for any device, and share no
// code with the routines whose answers they judge.
#pragma once

#include <cstdint>

#include "backend/checks/arithmetic.h"
#include "backend/checks/direct.h"
#include "backend/checks/orthogonal.h"
#include "backend/checks/spectral.h"

namespace linalgd::checks {

// Judges matrix b of the batch.
template <class Team>
LINALGD_HD Verdict Examine(Team team, const Exam& exam, int64_t b, const Number* probe,
                           Number* room) {
  Examiner<Team> e(team, exam, b, probe, room);
  // clang-format off
  switch (exam.op) {
    case Op::kSolve: case Op::kSolveTriangular: CheckSolve(e); break;
    case Op::kInv: CheckInv(e); break;
    case Op::kDet: case Op::kSlogdet: CheckDet(e); break;
    case Op::kCholesky: CheckCholesky(e); break;
    case Op::kCholeskySolve: case Op::kCholeskyInverse: CheckCholeskySolve(e); break;
    case Op::kLuFactor: CheckLuFactor(e); break;
    case Op::kLuSolve: CheckLuSolve(e); break;
    case Op::kQr: CheckQr(e); break;
    case Op::kGeqrf: CheckGeqrf(e); break;
    case Op::kOrgqr: CheckOrgqr(e); break;
    case Op::kOrmqr: CheckOrmqr(e); break;
    case Op::kEigh: case Op::kEigvalsh: CheckEigh(e); break;
    case Op::kEig: case Op::kEigvals: CheckEig(e); break;
    case Op::kSvd: case Op::kSvdvals: CheckSvd(e); break;
    case Op::kPinv: CheckPinv(e); break;
    case Op::kLstsq: CheckLstsq(e); break;
    case Op::kMatmul: CheckMatmul(e); break;
    case Op::kAdd: CheckAdd(e); break;
    case Op::kSum: CheckSum(e); break;
    case Op::kConvert: break;
  }
  // clang-format on
  // The blanks of a failed matrix went through the check only to keep the teams in step. A singular
  // matrix still has factors.
  const int32_t info = exam.MatrixOf(kInfoTensor, b).Integer();
  const bool has_answer =
      info == 0 || (info > 0 && exam.op == Op::kLuFactor && !exam.options.no_pivot);
  return has_answer ? e.verdict() : Verdict::kPassed;
}

}  // namespace linalgd::checks
