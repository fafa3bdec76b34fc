#include "backend/cuda/fused.h"
#include "backend/cuda/kernels/condition.h"
#include "backend/cuda/kernels/direct.h"
#include "backend/cuda/kernels/exponential.h"
#include "backend/cuda/primitives.h"

namespace linalgd::cuda {
namespace {

template <class T>
class Direct {
 public:
  Direct(Context& context, const Task& task) : context_(context), task_(task) {}

  bool Try() {
    // clang-format off
    switch (task_.op()) {
      case Op::kSolve: return Solve();
      case Op::kInv: return Lu({.goal = LuGoal::kInverse});
      case Op::kDet: return Lu({.goal = LuGoal::kDeterminant});
      case Op::kSlogdet: return Lu({.goal = LuGoal::kDeterminant, .log_abs = task_.Output<Real<T>>(1)});
      case Op::kLuFactor: return Lu({.no_pivot = task_.options().no_pivot, .pivots = task_.Output<int32_t>(1)});
      case Op::kLuSolve: return Substitute({.factors = Factors::kLu, .pivots = task_.Operand<int32_t>(1), .rhs = task_.Operand<T>(2)});
      case Op::kSolveTriangular: return Substitute({.rhs = task_.Operand<T>(1)});
      case Op::kCholesky: return Cholesky();
      case Op::kCholeskySolve: return Substitute({.factors = Factors::kCholesky, .rhs = task_.Operand<T>(1)});
      case Op::kCholeskyInverse: return Substitute({.factors = Factors::kCholesky});
      case Op::kSolveWithCondition: return LuWithCondition({.goal = LuGoal::kSolve, .rhs = task_.Operand<T>(1)});
      case Op::kInvWithCondition: return LuWithCondition({.goal = LuGoal::kInverse});
      case Op::kExpm: return TryExpm<T>(context_, {task_.Operand<T>(0), task_.Output<T>(0), task_.info()});
      default: return false;
    }
    // clang-format on
  }

 private:
  template <class U>
  Stack<U> NewStack(int64_t count, int64_t rows, int64_t cols) {
    return Stack<U>::RowMajor(NewArray<U>(context_, count * rows * cols), count, rows, cols);
  }

  bool Solve() {
    const Stack<T> a = task_.Distinct<T>(0);
    const Stack<T> rhs = task_.Operand<T>(1);
    if (a.count == task_.count()) return Lu({.goal = LuGoal::kSolve, .rhs = rhs});
    if (!IsSmallSystem(a, rhs)) return false;
    // A broadcast matrix is factored once.
    const auto lu = NewStack<T>(a.count, a.rows, a.cols);
    const auto pivots = NewStack<int32_t>(a.count, a.rows, 1);
    const Infos infos = NewStack<int32_t>(a.count, 1, 1);
    return TrySmallLu<T>(context_, {.a = a, .out = lu, .pivots = pivots, .info = infos}) &&
           Substitute({.factors = Factors::kLu,
                       .a = task_.Spread(0, lu),
                       .pivots = task_.Spread(0, pivots),
                       .verdict = task_.Spread(0, infos),
                       .rhs = rhs});
  }

  LuArgs<T> WithTensors(LuArgs<T> args) const {
    args.a = task_.Operand<T>(0);
    args.out = task_.Output<T>(0);
    args.info = task_.info();
    return args;
  }

  bool Lu(const LuArgs<T>& goal) {
    const LuArgs<T> args = WithTensors(goal);
    if (Primitives<T>(context_).PrefersPanelsForLu(args.a)) return TryStripLu(context_, args);
    return TryTinyLu(context_, args) || TrySmallLu(context_, args) || TryLu(context_, args);
  }

  bool LuWithCondition(const LuArgs<T>& goal) {
    // The routine factors a broadcast matrix once.
    if (!task_.map(0).is_identity()) return false;
    const LuWithConditionArgs<T> args{WithTensors(goal), task_.Output<Real<T>>(1)};
    return TrySmallLuWithCondition(context_, args) || TryStripLuWithCondition(context_, args);
  }

  bool Cholesky() {
    const CholeskyArgs<T> args{task_.Operand<T>(0), task_.Output<T>(0), task_.info(),
                               task_.options().is_upper()};
    return TryTinyCholesky(context_, args) || TrySmallCholesky(context_, args) ||
           TryCholesky(context_, args);
  }

  bool Substitute(SubstitutionArgs<T> args) {
    if (!args.a) args.a = task_.Operand<T>(0);
    args.upper = task_.options().is_upper();
    args.unit = task_.options().unit_diagonal;
    args.trans = task_.options().trans;
    args.out = task_.Output<T>(0);
    args.info = task_.info();
    return TryTinySubstitution(context_, args) || TrySmallSubstitution(context_, args) ||
           TryChainedSubstitution(context_, args) || TryStreamedSubstitution(context_, args);
  }

  Context& context_;
  const Task& task_;
};

}  // namespace

bool TryFusedDirect(Context& context, const Task& task) {
  bool taken = false;
  VisitScalar(task.dtype(), [&]<class T>(T) { taken = Direct<T>(context, task).Try(); });
  return taken;
}

}  // namespace linalgd::cuda
