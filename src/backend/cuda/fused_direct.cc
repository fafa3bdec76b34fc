#include "backend/cuda/fused.h"
#include "backend/cuda/kernels/direct.h"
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
    const Status status = NewStack<int32_t>(a.count, 1, 1);
    return TrySmallLu<T>(context_, {.a = a, .out = lu, .pivots = pivots, .info = status}) &&
           Substitute({.factors = Factors::kLu,
                       .a = task_.Spread(0, lu),
                       .pivots = task_.Spread(0, pivots),
                       .verdict = task_.Spread(0, status),
                       .rhs = rhs});
  }

  bool Lu(LuJob<T> job) {
    job.a = task_.Operand<T>(0);
    job.out = task_.Output<T>(0);
    job.info = task_.info();
    if (Primitives<T>(context_).PrefersPanelsForLu(job.a)) return TryStripLu(context_, job);
    return TryTinyLu(context_, job) || TrySmallLu(context_, job) || TryLu(context_, job);
  }

  bool Cholesky() {
    const CholeskyJob<T> job{task_.Operand<T>(0), task_.Output<T>(0), task_.info(),
                             task_.options().is_upper()};
    return TryTinyCholesky(context_, job) || TrySmallCholesky(context_, job) ||
           TryCholesky(context_, job);
  }

  bool Substitute(SubstitutionJob<T> job) {
    if (!job.a) job.a = task_.Operand<T>(0);
    job.upper = task_.options().is_upper();
    job.unit = task_.options().unit_diagonal;
    job.trans = task_.options().trans;
    job.out = task_.Output<T>(0);
    job.info = task_.info();
    return TryTinySubstitution(context_, job) || TrySmallSubstitution(context_, job) ||
           TryStreamedSubstitution(context_, job);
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
