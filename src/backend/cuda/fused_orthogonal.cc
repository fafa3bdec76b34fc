#include <algorithm>

#include "backend/cuda/fused.h"
#include "backend/cuda/kernels/orthogonal.h"
#include "backend/cuda/kernels/spectral.h"
#include "backend/cuda/kernels/staged.h"
#include "backend/cuda/primitives.h"

namespace linalgd::cuda {
namespace {

// A taller SVD goes through QR, which leaves the rotations fewer rows.
constexpr int64_t kMostSvdAspect = 2;
constexpr int64_t kShortSvdRows = 64;

// From this order, the stages of `eig` are faster than its one kernel.
constexpr int64_t kFirstStagedEig = 80;
// cuSOLVER's geev takes one matrix at a time, and our stages give each a block. Beyond the first of
// these orders they need a batch, and beyond the second a block takes too long.
constexpr int64_t kLargestLoneEig = 768;
constexpr int64_t kLargestEig = 1024;

// With more columns, the routines' panels are faster than these kernels in shared memory.
constexpr int64_t kWidestSharedQr = 95;
template <class T>
constexpr int64_t kWidestSharedLstsq = Pick<T>(160, 112, 112, 80);

template <class T>
class Orthogonal {
 public:
  using R = Real<T>;

  Orthogonal(Context& context, const Task& task)
      : context_(context), task_(task), a_(task.Operand<T>(0)) {}

  bool Try() {
    // clang-format off
    switch (task_.op()) {
      case Op::kQr: return task_.options().mode == QrMode::kR ? Qr({.r = Out(0)}) : Qr({.r = Out(1), .q = Out(0)});
      case Op::kGeqrf: return Qr({.h = Out(0), .tau = Out(1)});
      case Op::kOrgqr: return Reflect({.out = Out(0)});
      case Op::kOrmqr: return Ormqr();
      case Op::kLstsq: return Lstsq();
      case Op::kEigh: case Op::kEigvalsh: return Eigh();
      case Op::kEig: case Op::kEigvals: return Eig();
      case Op::kSvd: case Op::kSvdvals: return Svd();
      default: return false;
    }
    // clang-format on
  }

 private:
  template <class U = T>
  Stack<U> Out(int output) const {
    return task_.Has(kFirstOutput + output) ? task_.Output<U>(output) : Stack<U>();
  }

  bool PrefersPanels(int64_t widest) const {
    return a_.cols > widest && Primitives<T>(context_).FactorsByRows(a_);
  }

  bool Qr(QrArgs<T> args) {
    args.a = a_;
    args.info = task_.info();
    return TryTinyQr(context_, args) || TryPatchQr(context_, args) || TryTileQr(context_, args) ||
           (!PrefersPanels(kWidestSharedQr) && TryQr(context_, args));
  }

  bool Reflect(ReflectArgs<T> args) {
    args.h = a_;
    args.tau = task_.Operand<T>(1);
    args.info = task_.info();
    return TryReflect(context_, args);
  }

  bool Ormqr() {
    const Stack<T> c = task_.Operand<T>(2);
    const Options& options = task_.options();
    if (!options.right) return Reflect({.c = c, .out = Out(0), .adjoint = options.adjoint});
    // (c Q)^T is conj(Q)^H c^T.
    return Reflect({.c = c.Transposed(),
                    .out = Out(0).Transposed(),
                    .adjoint = !options.adjoint,
                    .conjugate = true});
  }

  // A matrix that is broadcast shall be factored once, which a fused kernel cannot do.
  bool IsOwn(int operand) const { return task_.map(operand).is_identity(); }

  bool Lstsq() {
    const LstsqArgs<T> args{
        a_,        task_.Operand<T>(1), task_.Rcond<T>(), Out(0),
        Out<R>(1), Out<int32_t>(2),     task_.info(),     context_.sweep_limit()};
    return IsOwn(0) && (TryTinyLstsq(context_, args) || TryPatchLstsq(context_, args) ||
                        (!PrefersPanels(kWidestSharedLstsq<T>) && TryLstsq(context_, args)));
  }

  bool Eigh() {
    const bool generalized = task_.Has(1);
    return (!generalized || IsOwn(1)) &&
           TryEigh<T>(context_, {a_, generalized ? task_.Operand<T>(1) : Stack<T>(),
                                 task_.options().is_upper(), Out<R>(0), Out(1), task_.info(),
                                 context_.sweep_limit()});
  }

  bool Eig() {
    using C = Complex<R>;
    if (a_.rows > (a_.count > 1 ? kLargestEig : kLargestLoneEig)) return false;
    const EigArgs<T> args{a_, Out<C>(0), Out<C>(1), task_.info(), context_.sweep_limit()};
    return (a_.rows < kFirstStagedEig && TryEig(context_, args)) || TryStagedEig(context_, args);
  }

  bool Svd() {
    const auto [shorter, longer] = std::minmax(a_.rows, a_.cols);
    if (longer > std::max(kMostSvdAspect * shorter, kShortSvdRows)) return false;
    const bool vectors = task_.op() == Op::kSvd;
    SvdArgs<T> args{a_,           vectors ? Out(0) : Stack<T>(), Out<R>(vectors ? 1 : 0), Out(2),
                    task_.info(), context_.sweep_limit()};
    if (a_.rows < a_.cols) {
      args.a = a_.Transposed();
      args.u = std::exchange(args.vh, args.u.Transposed()).Transposed();
    }
    return TrySvd(context_, args);
  }

  Context& context_;
  const Task& task_;
  const Stack<T> a_;
};

}  // namespace

bool TryFusedOrthogonal(Context& context, const Task& task) {
  bool taken = false;
  VisitScalar(task.dtype(), [&]<class T>(T) { taken = Orthogonal<T>(context, task).Try(); });
  return taken;
}

}  // namespace linalgd::cuda
