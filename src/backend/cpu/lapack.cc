#include "backend/cpu/lapack.h"

#include <cblas.h>

#include <algorithm>
#include <new>
#include <sstream>
#include <vector>

// LAPACKE takes its complex types from these macros.
#define LAPACK_COMPLEX_CUSTOM
#define lapack_complex_float linalgd::Complex<float>    // NOLINT(readability-identifier-naming)
#define lapack_complex_double linalgd::Complex<double>  // NOLINT(readability-identifier-naming)
#include <lapacke.h>

namespace linalgd::cpu {
namespace {

// Passes on an `info` that judges the matrix, and throws for one that judges the call.
int Checked(int info, const char* routine) {
  if (info == LAPACK_WORK_MEMORY_ERROR) throw std::bad_alloc();
  if (info < 0) {
    throw BackendError(Trouble::kBadCall, Cat("LAPACK's ", routine, " refused argument ", -info));
  }
  return info;
}

CBLAS_TRANSPOSE ToCblas(Transpose trans) {
  if (trans == Transpose::kNo) return CblasNoTrans;
  return trans == Transpose::kYes ? CblasTrans : CblasConjTrans;
}

// CBLAS takes real scalars by value and complex ones by address.
template <class T>
auto Scalar(const T& value) {
  if constexpr (kIsComplex<T>) {
    return &value;
  } else {
    return value;
  }
}

template <class T>
T* MatrixOrNull(const Stack<T>& stack, int64_t b) {
  return stack ? stack.Matrix(b) : nullptr;
}

}  // namespace

template <class T>
void Lapack<T>::Trsm(Triangle triangle, Stack<T> a, Stack<T> b) {
  constexpr auto kTrsm = Pick<T>(cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm);
  const T one(1);
  for (int64_t k = 0; k < b.count; ++k) {
    kTrsm(CblasColMajor, triangle.right ? CblasRight : CblasLeft,
          triangle.upper ? CblasUpper : CblasLower, ToCblas(triangle.trans),
          triangle.unit ? CblasUnit : CblasNonUnit, Narrow(b.rows), Narrow(b.cols), Scalar(one),
          a.Matrix(k), Narrow(a.col_step), b.Matrix(k), Narrow(b.col_step));
  }
}

template <class T>
void Lapack<T>::Gemm(Transpose trans_a, Transpose trans_b, T alpha, Stack<T> a, Stack<T> b, T beta,
                     Stack<T> c) {
  constexpr auto kGemm = Pick<T>(cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm);
  const int inner = Narrow(trans_a == Transpose::kNo ? a.cols : a.rows);
  for (int64_t k = 0; k < c.count; ++k) {
    kGemm(CblasColMajor, ToCblas(trans_a), ToCblas(trans_b), Narrow(c.rows), Narrow(c.cols), inner,
          Scalar(alpha), a.Matrix(k), Narrow(a.col_step), b.Matrix(k), Narrow(b.col_step),
          Scalar(beta), c.Matrix(k), Narrow(c.col_step));
  }
}

template <class T>
bool Lapack<T>::Getrf(Stack<T> a, Stack<int32_t> pivots, Infos infos) {
  constexpr auto kGetrf = Pick<T>(LAPACKE_sgetrf, LAPACKE_dgetrf, LAPACKE_cgetrf, LAPACKE_zgetrf);
  for (int64_t b = 0; b < a.count; ++b) {
    infos(b) = Checked(kGetrf(LAPACK_COL_MAJOR, Narrow(a.rows), Narrow(a.cols), a.Matrix(b),
                              Narrow(a.col_step), pivots.Matrix(b)),
                       "getrf");
  }
  return true;
}

template <class T>
void Lapack<T>::Potrf(Stack<T> a, Infos infos) {
  constexpr auto kPotrf = Pick<T>(LAPACKE_spotrf, LAPACKE_dpotrf, LAPACKE_cpotrf, LAPACKE_zpotrf);
  for (int64_t b = 0; b < a.count; ++b) {
    infos(b) = Checked(
        kPotrf(LAPACK_COL_MAJOR, 'L', Narrow(a.rows), a.Matrix(b), Narrow(a.col_step)), "potrf");
  }
}

template <class T>
void Lapack<T>::Sytrf(Stack<T> a, bool symmetric, Stack<int32_t> pivots, Infos infos) {
  constexpr auto kSytrf = Pick<T>(LAPACKE_ssytrf, LAPACKE_dsytrf, LAPACKE_csytrf, LAPACKE_zsytrf);
  constexpr auto kHetrf = Pick<T>(LAPACKE_ssytrf, LAPACKE_dsytrf, LAPACKE_chetrf, LAPACKE_zhetrf);
  for (int64_t b = 0; b < a.count; ++b) {
    infos(b) =
        Checked((symmetric ? kSytrf : kHetrf)(LAPACK_COL_MAJOR, 'L', Narrow(a.rows), a.Matrix(b),
                                              Narrow(a.col_step), pivots.Matrix(b)),
                "sytrf");
  }
}

template <class T>
bool Lapack<T>::Geqrf(Stack<T> a, Stack<T> tau) {
  constexpr auto kGeqrf = Pick<T>(LAPACKE_sgeqrf, LAPACKE_dgeqrf, LAPACKE_cgeqrf, LAPACKE_zgeqrf);
  for (int64_t b = 0; b < a.count; ++b) {
    Checked(kGeqrf(LAPACK_COL_MAJOR, Narrow(a.rows), Narrow(a.cols), a.Matrix(b),
                   Narrow(a.col_step), tau.Matrix(b)),
            "geqrf");
  }
  return true;
}

template <class T>
void Lapack<T>::Heevd(Stack<T> a, Stack<Real<T>> w, bool vectors, Infos infos) {
  constexpr auto kHeevd = Pick<T>(LAPACKE_ssyevd, LAPACKE_dsyevd, LAPACKE_cheevd, LAPACKE_zheevd);
  if (vectors) Narrow((2 * a.rows * (a.rows + 3)) + 1);  // The size of its workspace.
  for (int64_t b = 0; b < a.count; ++b) {
    infos(b) = Checked(kHeevd(LAPACK_COL_MAJOR, vectors ? 'V' : 'N', 'L', Narrow(a.rows),
                              a.Matrix(b), Narrow(a.col_step), w.Matrix(b)),
                       "heevd");
  }
}

// The steps of heevd, of which the last takes only the subset.
template <class T>
bool Lapack<T>::HeevdSubset(Stack<T> a, Stack<Real<T>> w, Subset<T> subset, Infos infos) {
  constexpr auto kHetrd = Pick<T>(LAPACKE_ssytrd, LAPACKE_dsytrd, LAPACKE_chetrd, LAPACKE_zhetrd);
  constexpr auto kStedc = Pick<T>(LAPACKE_sstedc, LAPACKE_dstedc, LAPACKE_sstedc, LAPACKE_dstedc);
  constexpr auto kUnmtr = Pick<T>(LAPACKE_sormtr, LAPACKE_dormtr, LAPACKE_cunmtr, LAPACKE_zunmtr);
  const int n = Narrow(a.rows);
  const int step = Narrow(a.col_step);
  Narrow((a.rows * (a.rows + 4)) + 1);  // The size of stedc's workspace.
  const Stack<T>& v = subset.vectors;
  std::vector<T> tau(n);
  std::vector<Real<T>> e(n);
  std::vector<Real<T>> z(a.rows * a.rows);
  for (int64_t b = 0; b < a.count; ++b) {
    Checked(kHetrd(LAPACK_COL_MAJOR, 'L', n, a.Matrix(b), step, w.Matrix(b), e.data(), tau.data()),
            "hetrd");
    infos(b) =
        Checked(kStedc(LAPACK_COL_MAJOR, 'I', n, w.Matrix(b), e.data(), z.data(), n), "stedc");
    std::copy_n(z.data() + (subset.first * n), v.rows * v.cols, v.Matrix(b));
    Checked(kUnmtr(LAPACK_COL_MAJOR, 'L', 'L', 'N', n, Narrow(v.cols), a.Matrix(b), step,
                   tau.data(), v.Matrix(b), n),
            "unmtr");
  }
  return true;
}

template <class T>
void Lapack<T>::Geev(Stack<T> a, Stack<T> w, Stack<T> v, Infos infos) {
  constexpr auto kGeev = Pick<T>(LAPACKE_sgeev, LAPACKE_dgeev, LAPACKE_cgeev, LAPACKE_zgeev);
  const int n = Narrow(a.rows);
  for (int64_t b = 0; b < a.count; ++b) {
    const auto call = [&](auto... values) {
      return kGeev(LAPACK_COL_MAJOR, 'N', v ? 'V' : 'N', n, a.Matrix(b), n, values..., nullptr, n,
                   MatrixOrNull(v, b), n);
    };
    if constexpr (kIsComplex<T>) {
      infos(b) = Checked(call(w.Matrix(b)), "geev");
    } else {
      infos(b) = Checked(call(w.Matrix(b), w.Matrix(b) + n), "geev");
    }
  }
}

template <class T>
bool Lapack<T>::Gesvd(Stack<T> a, Stack<Real<T>> s, Stack<T> u, Stack<T> vh, Infos infos) {
  constexpr auto kGesdd = Pick<T>(LAPACKE_sgesdd, LAPACKE_dgesdd, LAPACKE_cgesdd, LAPACKE_zgesdd);
  constexpr auto kGesvd = Pick<T>(LAPACKE_sgesvd, LAPACKE_dgesvd, LAPACKE_cgesvd, LAPACKE_zgesvd);
  const int n = Narrow(a.rows);
  if (u) Narrow(a.rows * ((5 * a.rows) + 7));  // The size of gesdd's workspace.
  const char job = u ? 'A' : 'N';
  std::vector<T> copy;
  std::vector<Real<T>> unconverged(n);
  for (int64_t b = 0; b < a.count; ++b) {
    copy.assign(a.Matrix(b), a.Matrix(b) + (a.rows * a.cols));
    infos(b) = Checked(kGesdd(LAPACK_COL_MAJOR, job, n, n, copy.data(), n, s.Matrix(b),
                              MatrixOrNull(u, b), n, MatrixOrNull(vh, b), n),
                       "gesdd");
    if (infos(b) == 0) continue;
    // Divide and conquer gives up on a few matrices that the slower QR iteration takes.
    infos(b) = Checked(kGesvd(LAPACK_COL_MAJOR, job, job, n, n, a.Matrix(b), n, s.Matrix(b),
                              MatrixOrNull(u, b), n, MatrixOrNull(vh, b), n, unconverged.data()),
                       "gesvd");
  }
  return true;
}

LINALGD_INSTANTIATE(Lapack);

void InitializeLapack() {
  LAPACKE_set_nancheck(0);  // The routines have screened the input.
  SetLapackThreads(1);
}

void SetLapackThreads(int threads) { openblas_set_num_threads(threads); }

std::string LapackVersion() {
  std::istringstream words(openblas_get_config());
  std::string name;
  std::string version;
  words >> name >> version;
  return Cat(name, ' ', version);
}

}  // namespace linalgd::cpu
