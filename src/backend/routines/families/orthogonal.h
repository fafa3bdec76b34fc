// QR, and what is built on it: the SVD and least squares.
#pragma once

#include "backend/routines/families/families.h"
#include "backend/routines/lstsq.h"
#include "backend/routines/qr.h"
#include "backend/routines/svd.h"

namespace linalgd::routines {

template <class T, class Device>
Routine<Device> OrthogonalRoutine(Op op) {
  // clang-format off
  switch (op) {
    case Op::kQr: return Qr<T, Device>;
    case Op::kGeqrf: return CompactQr<T, Device>;
    case Op::kOrgqr: return Orgqr<T, Device>;
    case Op::kOrmqr: return MultiplyByQ<T, Device>;
    case Op::kSvd: case Op::kSvdvals: return Svd<T, Device>;
    case Op::kPinv: return Pinv<T, Device>;
    case Op::kLstsq: return Lstsq<T, Device>;
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace linalgd::routines
