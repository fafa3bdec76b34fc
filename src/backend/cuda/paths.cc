// Each operation's path is chosen here: a fused kernel where one fits, else the shared routine on
// cuBLAS and cuSOLVER.
#include "backend/cuda/paths.h"

#include "backend/cuda/kernels/composed.h"
#include "backend/cuda/kernels/small.h"
#include "backend/cuda/vendor.h"

namespace linalgd::cuda {
namespace {

// One group of lanes walks through all the right-hand sides of its matrix. Beyond this many,
// cuBLAS spreads them better.
constexpr int64_t kMostFusedColumns = 256;

bool IsSmall(const Task& task) {
  const MatrixSpec& a = task.spec(0);
  return std::min(a.rows, a.cols) > 0 && std::max(a.rows, a.cols) <= kLargestSmallOrder;
}

bool IsSmallSystem(const Task& task, int rhs) {
  return IsSmall(task) && task.spec(rhs).cols <= kMostFusedColumns;
}

// Each of these returns whether it took the task.
template <class T>
class Fused {
 public:
  Fused(Context& context, const Task& task) : context_(context), task_(task) {}

  bool Solve() {
    if (!IsSmallSystem(task_, 1)) return false;
    const Stack<T> a = task_.Distinct<T>(0);
    if (a.count == task_.count()) {
      return Lu({.goal = LuGoal::kSolve, .rhs = task_.Operand<T>(1)});
    }
    // A broadcast matrix is factored once.
    const auto lu = NewStack<T>(a.count, a.rows, a.cols);
    const auto pivots = NewStack<int32_t>(a.count, a.rows, 1);
    const Status status = NewStack<int32_t>(a.count, 1, 1);
    SmallLu<T>::Launch(
        context_, {.goal = LuGoal::kFactors, .a = a, .out = lu, .pivots = pivots, .info = status});
    return Substitute({.factors = Factors::kLu,
                       .a = task_.Spread(0, lu),
                       .pivots = task_.Spread(0, pivots),
                       .verdict = task_.Spread(0, status),
                       .rhs = task_.Operand<T>(1)});
  }

  bool Inv() { return IsSmall(task_) && Lu({.goal = LuGoal::kInverse}); }

  bool Det() { return IsSmall(task_) && Lu({.goal = LuGoal::kDeterminant}); }

  bool Slogdet() {
    return IsSmall(task_) &&
           Lu({.goal = LuGoal::kDeterminant, .log_abs = task_.Output<Real<T>>(1)});
  }

  bool LuFactor() {
    return IsSmall(task_) && Lu({.goal = LuGoal::kFactors,
                                 .no_pivot = task_.options().no_pivot,
                                 .pivots = task_.Output<int32_t>(1)});
  }

  bool LuSolve() {
    return IsSmallSystem(task_, 2) && Substitute({.factors = Factors::kLu,
                                                  .a = task_.Operand<T>(0),
                                                  .pivots = task_.Operand<int32_t>(1),
                                                  .rhs = task_.Operand<T>(2)});
  }

  bool SolveTriangular() { return SolveWith(Factors::kTriangle); }

  bool Cholesky() {
    if (!IsSmall(task_)) return false;
    SmallCholesky<T>::Launch(context_, {task_.Operand<T>(0), task_.Output<T>(0), task_.info(),
                                        task_.options().is_upper()});
    return true;
  }

  bool CholeskySolve() { return SolveWith(Factors::kCholesky); }

  bool CholeskyInverse() {
    return IsSmall(task_) && Substitute({.factors = Factors::kCholesky, .a = task_.Operand<T>(0)});
  }

 private:
  template <class U>
  Stack<U> NewStack(int64_t count, int64_t rows, int64_t cols) {
    return Stack<U>::RowMajor(NewArray<U>(context_, count * rows * cols), count, rows, cols);
  }

  bool SolveWith(Factors factors) {
    return IsSmallSystem(task_, 1) &&
           Substitute({.factors = factors, .a = task_.Operand<T>(0), .rhs = task_.Operand<T>(1)});
  }

  bool Lu(LuJob<T> job) {
    job.a = task_.Operand<T>(0);
    job.out = task_.Output<T>(0);
    job.info = task_.info();
    SmallLu<T>::Launch(context_, job);
    return true;
  }

  bool Substitute(SubstitutionJob<T> job) {
    job.upper = task_.options().is_upper();
    job.unit = task_.options().unit_diagonal;
    job.trans = task_.options().trans;
    job.out = task_.Output<T>(0);
    job.info = task_.info();
    SmallSubstitution<T>::Launch(context_, job);
    return true;
  }

  Context& context_;
  const Task& task_;
};

template <class T>
bool TryFused(Context& context, const Task& task) {
  Fused<T> fused(context, task);
  // clang-format off
  switch (task.op()) {
    case Op::kSolve: return fused.Solve();
    case Op::kInv: return fused.Inv();
    case Op::kDet: return fused.Det();
    case Op::kSlogdet: return fused.Slogdet();
    case Op::kCholesky: return fused.Cholesky();
    case Op::kCholeskySolve: return fused.CholeskySolve();
    case Op::kCholeskyInverse: return fused.CholeskyInverse();
    case Op::kLuFactor: return fused.LuFactor();
    case Op::kLuSolve: return fused.LuSolve();
    case Op::kSolveTriangular: return fused.SolveTriangular();
    default: return false;
  }
  // clang-format on
}

}  // namespace

void Enqueue(Context& context, const Problem& problem, const PerTensor<std::byte*>& tensors) {
  const Task task = MakeTask(context, problem, tensors);
  bool taken = false;
  VisitScalar(task.dtype(), [&]<class T>(T) { taken = TryFused<T>(context, task); });
  if (!taken) RunComposed(context, task);
}

}  // namespace linalgd::cuda
