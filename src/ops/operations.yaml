# The one description of each operation. scripts/generate makes of it the proto's messages, the
# server's planners, both clients' functions and the manual's page. docs/architecture.md, under
# "Adding an operation", explains the keys.

choices:
  Transpose:
    doc: What is done to a matrix before it is used.
    values:
      "N": {member: kNo, doc: Nothing.}
      "T": {member: kYes, doc: It is transposed.}
      "C": {member: kConjugate, doc: It is transposed and conjugated.}
  QrMode:
    doc: Which factors `qr` returns.
    values:
      reduced: {member: kReduced, doc: "`q` (..., m, k) and `r` (..., k, n)."}
      complete: {member: kComplete, doc: "`q` (..., m, m) and `r` (..., m, n)."}
      r: {member: kR, doc: "`r` (..., k, n) alone."}

options:
  vector: {type: flag, doc: "`b` is a stack of vectors."}
  no_pivot:
    type: flag
    doc: Exchange no rows. After a zero pivot, L U need not equal `a`.
    opposite: pivot
  unit_diagonal: {type: flag, doc: "Take the diagonal as ones, without reading it."}
  right: {type: flag, doc: "Compute c Q, not Q c.", opposite: left}
  adjoint: {type: flag, doc: Use Q^H in place of Q.}
  thin: {type: flag, doc: Return only k columns of `u` and k rows of `vh`., opposite: full_matrices}
  upper: {type: flag, doc: "The factor is U, not L."}
  trans: {type: Transpose}
  trans_a: {type: Transpose}
  trans_b: {type: Transpose}
  mode: {type: QrMode}
  axis: {type: integer, doc: -1 is the last axis.}
  rcond:
    type: number
    default: null
    doc: >-
      Singular values up to `rcond` times the largest count as zero. The default is the dtype's
      machine epsilon times max(m, n), or times 2048 if that is less.
  alpha: {type: number, default: 1}
  alpha_imag: {type: number, doc: "The imaginary part of `alpha`, for complex operands."}
  beta: {type: number, default: 1}
  beta_imag: {type: number, doc: "The imaginary part of `beta`, for complex operands."}
  condition:
    type: flag
    doc: >-
      Also return the reciprocal of the condition number in the 1-norm. Below the dtype's machine
      epsilon, no digit of the answer can be trusted. A singular matrix fails, and its `rcond` is NaN.
      It is 0 if the norm of the matrix or of its inverse overflows.
  pivoting:
    type: flag
    doc: >-
      Take the longest column that is left at each step, so that the diagonal of `r` descends. Then
      q r is a[..., permutation], counted from 0. Columns shorter than 1e-130 times the first may
      count as zero, and then come in any order.
  symmetric:
    type: flag
    doc: The matrix is its own transpose, not its own adjoint. That matters only if it is complex.
    opposite: hermitian
  p: {type: number}
  k:
    type: integer
    default: null
    doc: >-
      Return only so many of the largest, from 1 to min(m, n). Their number is j. All values are
      still computed, so this saves the bytes and at most the last stage of the work.
  subset_by_index:
    type: integers
    default: null
    most: 2
    doc: >-
      The first and the last to return, counted from 0 in ascending order. Their number is j. All
      eigenvalues are still computed, so this saves the bytes and at most the last stage of the work.
  jitter:
    type: numbers
    default: null
    doc: >-
      A matrix that fails is tried again with each of these in turn, times its mean diagonal entry,
      added to its diagonal. There may be up to 16. `added` is the amount, and 0 for a matrix that needed
      none.

operations:
  solve:
    doc: Solves a x = b by LU with partial pivoting.
    shapes: a:nn b:nr -> x:nr
    fields: {a: , b: , vector: , condition: }
    signature: a, b, *, vector, condition
    failure: {singular: "pivot i is zero, so `a` is singular"}
    flops: {factor: LuFlops(n), apply: "2 * Volume(n, n, r)"}
    unless:
      condition:
        shapes: a:nn b:nr -> x:nr rcond::real
        result: SolveResult
        flops: {factor: "LuFlops(n) + (40 * Volume(n, n))", apply: "2 * Volume(n, n, r)"}
        variant: {name: solve_with_condition, routine: direct condition.h SolveWithCondition, check: CheckCondition}
    routine: direct lu.h Solve
    check: CheckSolve

  inv:
    doc: Inverts a by LU with partial pivoting.
    shapes: a:nn -> inverse:nn
    fields: {a: , condition: }
    signature: a, *, condition
    failure: {singular: pivot i is zero}
    flops: {factor: 4 * LuFlops(n)}
    unless:
      condition:
        shapes: a:nn -> inverse:nn rcond::real
        result: InvResult
        variant: {name: inv_with_condition, routine: direct condition.h InvWithCondition, check: CheckCondition}
    routine: direct lu.h Inv
    check: CheckInv

  det:
    doc: The determinant. A singular matrix gives 0 and does not fail.
    shapes: "a:nn -> det:"
    fields: {a: }
    flops: {factor: LuFlops(n)}
    routine: direct lu.h Det
    check: CheckDet

  slogdet:
    doc: >-
      The determinant's sign, of modulus 1, and the logarithm of its modulus. A singular matrix
      gives 0 and -Inf and does not fail.
    shapes: "a:nn -> sign: logabsdet::real"
    result: SlogdetResult
    fields: {a: }
    flops: {factor: LuFlops(n)}
    routine: direct lu.h Det
    check: CheckDet

  cholesky:
    doc: Factors a = L L^H, or a = U^H U. The factor has zeros in its other triangle.
    shapes: a:nn -> factor:nn
    fields:
      a: One triangle is read, and the real part of the diagonal.
      upper: Read the upper triangle and return U.
      jitter:
    signature: a, upper, *, jitter
    failure: {not_positive_definite: the leading minor of order i is not positive definite}
    flops: {factor: LuFlops(n) / 2}
    unless:
      jitter:
        shapes: a:nn -> factor:nn added::real
        result: CholeskyResult
        rules: [CheckJitter(call)]
        flops: {factor: "LuFlops(n) * (1 + call.options().jitter.size) / 2"}
        variant: {name: cholesky_with_jitter, routine: direct jitter.h CholeskyWithJitter, check: CheckCholesky}
    routine: direct cholesky.h Cholesky
    check: CheckCholesky

  cholesky_solve:
    doc: Solves a x = b from the Cholesky factor of a.
    shapes: factor:nn b:nr -> x:nr
    fields: {factor: One triangle is read., b: , upper: , vector: }
    signature: factor, b, upper, *, vector
    failure: {singular: diagonal entry i of the factor is zero}
    flops: {factor: "Volume(n, n)", apply: "2 * Volume(n, n, r)"}
    routine: direct cholesky.h CholeskySolve
    check: CheckCholeskySolve

  cholesky_inverse:
    doc: Inverts a from its Cholesky factor. The inverse has both triangles.
    shapes: factor:nn -> inverse:nn
    fields: {factor: One triangle is read., upper: }
    failure: {singular: diagonal entry i of the factor is zero}
    flops: {factor: 4 * LuFlops(n)}
    routine: direct cholesky.h CholeskyInverse
    check: CheckCholeskySolve

  lu_factor:
    doc: >-
      Factors P a = L U. `lu` has U on and above the diagonal and the unit lower L below it. Row i
      was exchanged with row pivots[i]. Both count from 1, as in LAPACK, while SciPy's count from 0.
    shapes: a:mn -> lu:mn pivots:k:int
    result: LUResult
    fields: {a: , no_pivot: }
    failure: {singular: pivot i is zero. The factors are returned all the same}
    keeps_singular_factors: true
    flops: {factor: "Volume(m, n, k)"}
    routine: direct lu.h LuFactor
    check: CheckLuFactor

  lu_solve:
    doc: Solves trans(a) x = b from the outputs of `lu_factor`.
    shapes: lu:nn pivots:n:int b:nr -> x:nr
    fields:
      lu:
      pivots: Counted from 1. If some pivot i is outside i..n, `info` is -2.
      b:
      trans:
      vector:
    signature: lu, pivots, b, trans, *, vector
    cpp_signature: lu, pivots, b, SolveOptions
    failure: {singular: diagonal entry i of U is zero}
    flops: {factor: "Volume(n, n)", apply: "2 * Volume(n, n, r)"}
    routine: direct lu.h LuSolve
    check: CheckLuSolve

  solve_triangular:
    doc: Solves trans(a) x = b for a triangular a.
    shapes: a:nn b:nr -> x:nr
    fields:
      a: One triangle is read.
      b:
      upper: Which triangle.
      trans:
      unit_diagonal:
      vector:
    required: [upper]
    signature: a, b, *, upper, trans, unit_diagonal, vector
    cpp_signature: a, b, upper, SolveOptions
    failure: {singular: diagonal entry i is zero}
    flops: {factor: "Volume(n, n)", apply: "2 * Volume(n, n, r)"}
    routine: direct triangular.h SolveTriangular
    check: CheckSolve

  qr:
    doc: Factors a = q r by Householder reflections.
    shapes: a:mn -> q:mk r:kn
    result: QRResult Q R
    fields: {a: , mode: , pivoting: }
    signature: a, mode, *, pivoting
    flops: {factor: "QrFlops(m, n) + (4 * Volume(m, k, k))"}
    unless:
      pivoting, mode complete: &pivoted
        shapes: a:mn -> q:mm r:mn permutation:n:int
        result: PivotedQRResult Q R permutation
        flops: {factor: "ColumnwiseFlops(m, n) + (4 * Volume(m, m, k))"}
        variant: {name: pivoted_qr, routine: orthogonal pivoted_qr.h PivotedQr, check: CheckPivotedQr}
      pivoting, mode r:
        <<: *pivoted
        shapes: a:mn -> r:kn permutation:n:int
        result: PivotedRResult R permutation
        flops: &columnwise {factor: "ColumnwiseFlops(m, n)"}
      pivoting:
        <<: *pivoted
        shapes: a:mn -> q:mk r:kn permutation:n:int
        flops: *columnwise
      mode complete:
        shapes: a:mn -> q:mm r:mn
        flops: {factor: "QrFlops(m, n) + (4 * Volume(m, m, k))"}
      mode r: {shapes: a:mn -> r:kn}
    overloaded: true
    routine: orthogonal qr.h Qr
    check: CheckQr

  geqrf:
    doc: >-
      The QR factorization in LAPACK's compact form. `h` has R on and above the diagonal and the
      reflectors below it, and `tau` their coefficients. NumPy's qr(mode="raw") returns the
      transpose of `h`.
    shapes: a:mn -> h:mn tau:k
    result: GeqrfResult
    fields: {a: }
    flops: {factor: "QrFlops(m, n)"}
    routine: orthogonal qr.h CompactQr
    check: CheckGeqrf

  orgqr:
    doc: Forms the leading columns of Q from the outputs of `geqrf`.
    shapes: h:mn tau:p -> q:mk
    fields: &reflectors
      h: The first p columns are read, below the diagonal.
      tau: p is at most k.
    rules: ["CheckReflectors(call, p, k)"]
    flops: {apply: "2 * QrFlops(m, n)"}
    routine: orthogonal qr.h Orgqr
    check: CheckOrgqr

  ormqr:
    doc: Multiplies c by the m x m matrix Q of `geqrf` without forming Q.
    shapes: h:mn tau:p c:mr -> product:mr
    fields: {<<: *reflectors, c: , right: , adjoint: }
    rules: ["CheckReflectors(call, p, k)"]
    flops: {apply: "4 * Volume(m, r, k)"}
    unless:
      right: {shapes: h:mn tau:p c:rm -> product:rm}
    routine: orthogonal qr.h MultiplyByQ
    check: CheckOrmqr

  eigh: &eigh
    doc: >-
      The Hermitian eigenproblem a v = w v, or a v = w b v when `b` is given. The eigenvalues
      ascend, and the eigenvectors are columns, with V^H V = I or V^H b V = I.
    shapes: a:nn b?:nn -> eigenvalues:n:real eigenvectors:nn
    result: EighResult
    fields:
      <<: &pencil
        a: One triangle is read, and the real part of the diagonal.
        b: Positive definite, and read like `a`.
        upper: Read the upper triangles.
        subset_by_index:
      rcond: >-
        Lets `b` be semidefinite, by leaving out its eigenvectors whose eigenvalues are at most
        `rcond` times the largest. The places after `rank` hold +Inf and zero vectors. If `b` has an
        eigenvalue as far below zero, and beyond rounding, `info` is n + 1. If the eigenvalues
        overflow, it is -3.
    signature: a, UPLO, *, b, subset_by_index, rcond
    cpp_signature: a, upper, b, subset_by_index, rcond
    failure:
      no_convergence: no convergence
      not_positive_definite: the leading minor of order i of `b` is not positive definite
    flops: {apply: "10 * Volume(n, n, n + 50)"}
    spectral: true
    unless:
      rcond:
        shapes: a:nn b?:nn -> eigenvalues:n:real eigenvectors:nn rank::int
        result: TruncatedEighResult
        rules: [CheckTruncation(call)]
        flops: {apply: "26 * Volume(n, n, n + 50)"}
        variant: {name: truncated_eigh, routine: eigen truncated_eigh.h TruncatedEigh, check: CheckTruncatedEigh}
      subset_by_index: &subset
        shapes: a:nn b?:nn -> eigenvalues:j:real eigenvectors:nj
        j: CountSubset(call, n)
        variant: {name: eigh_subset, routine: eigen eigh.h Eigh, check: CheckEigh}
    routine: eigen eigh.h Eigh
    check: CheckEigh

  eigvalsh:
    <<: *eigh
    doc: The eigenvalues of `eigh` alone.
    shapes: a:nn b?:nn -> eigenvalues:n:real
    result:
    fields: *pencil
    signature: a, UPLO, *, b, subset_by_index
    cpp_signature: a, upper, b, subset_by_index
    unless:
      subset_by_index: {<<: *subset, shapes: "a:nn b?:nn -> eigenvalues:j:real"}

  eig: &eig
    doc: >-
      The general eigenproblem a v = w v. The eigenvalues are in no set order, and the eigenvectors
      are columns of norm 1 whose largest entry is real. Unlike NumPy's, both are complex even when
      every eigenvalue is real.
    shapes: a:nn -> eigenvalues:n:complex eigenvectors:nn:complex
    result: EigResult
    fields: {a: }
    failure: {no_convergence: no convergence}
    flops: {factor: "30 * Volume(n, n, n + 50)"}
    gpu_loop_seconds: LoopSeconds(n)
    spectral: true
    routine: eigen eig.h Eig
    check: CheckEig

  eigvals:
    <<: *eig
    doc: The eigenvalues of `eig` alone.
    shapes: a:nn -> eigenvalues:n:complex
    result:

  svd:
    <<: &through_svd
      failure: {no_convergence: no convergence}
      flops: {factor: "SvdFlops(m, n)"}
      gpu_loop_seconds: LoopSeconds(k)
      spectral: true
    doc: Factors a = u diag(s) vh, where `s` descends.
    shapes: a:mn -> u:mm s:k:real vh:nn
    result: SVDResult U S Vh
    fields: {a: , thin: , k: }
    signature: a, full_matrices, *, k
    flops: {factor: "SvdFlops(m, n)", apply: "4 * Volume(m, n, std::max(m, n))"}
    unless:
      k: &largest
        shapes: a:mn -> u:mj s:j:real vh:jn
        j: CountLargest(call, k)
        flops: {factor: "SvdFlops(m, n)"}
        variant: {name: largest_svd, routine: orthogonal svd.h Svd, check: CheckLargestSvd}
      thin:
        shapes: a:mn -> u:mk s:k:real vh:kn
        flops: {factor: "SvdFlops(m, n)"}
    overloaded: true
    routine: orthogonal svd.h Svd
    check: CheckSvd

  svdvals:
    <<: *through_svd
    doc: The singular values alone, descending. In Python, svd(a, compute_uv=False) is the same.
    shapes: a:mn -> s:k:real
    fields: {a: , k: }
    signature: a, *, k
    unless:
      k: {<<: *largest, shapes: "a:mn -> s:j:real"}
    routine: orthogonal svd.h Svd
    check: CheckSvd

  pinv:
    <<: *through_svd
    doc: The pseudoinverse, for any shape and rank.
    shapes: a:mn -> pinv:nm
    fields: {a: , rcond: }
    rules: [CheckRcond(call)]
    routine: orthogonal svd.h Pinv
    check: CheckPinv

  lstsq:
    doc: >-
      The x of least norm that minimizes |b - a x|, for any shape and rank. `residuals` has the
      squared norm of each column of b - a x, also where NumPy's would be empty.
    shapes: a:mn b:mr -> x:nr residuals:r:real rank::int
    result: LstsqResult
    fields: {a: , b: , rcond: , vector: }
    signature: a, b, rcond, *, vector
    rules: [CheckRcond(call)]
    failure: {no_convergence: no convergence}
    # A matrix of doubtful rank takes an SVD, but most do not: a tenth of its cost keeps pieces
    # large, and is well inside the margin of a deadline. Each matrix works on its own copy of `b`,
    # even if that has no columns.
    flops: {factor: "QrFlops(m, n) + (SvdFlops(k, k) / 10)", apply: "6 * Volume(m, n + 1, r)"}
    gpu_loop_seconds: LoopSeconds(k) / 10
    routine: orthogonal lstsq.h Lstsq
    check: CheckLstsq

  matmul:
    doc: >-
      Computes alpha trans_a(a) trans_b(b) + beta c. As in NumPy, an `a` with one axis is a row, a
      `b` with one axis is a column, and the product lacks that axis.
    shapes: a:mp b:pn c?:mn -> product:mn
    fields:
      a: That is its shape after `trans_a`.
      b: That is its shape after `trans_b`.
      c: It is not read when beta is 0.
      trans_a:
      trans_b:
      alpha:
      beta:
      alpha_imag:
      beta_imag:
    signature: a, b, trans_a, trans_b, c, alpha, beta
    cpp_signature: a, b, MatmulOptions
    irregular: true
    can_fail: false
    routine: arithmetic arithmetic.h Matmul
    check: CheckMatmul

  add:
    doc: Computes a + alpha b, with every axis broadcast as in NumPy.
    shapes: "a: b: -> sum:"
    fields: {a: , b: , alpha: , alpha_imag: }
    irregular: true
    can_fail: false
    routine: arithmetic arithmetic.h Add
    check: CheckAdd

  sum:
    doc: Sums `a` over one axis, in double precision. The sum lacks that axis.
    shapes: "a: -> sum:"
    fields: {a: , axis: }
    required: [axis]
    irregular: true
    can_fail: false
    routine: arithmetic arithmetic.h Sum
    check: CheckSum

  expm:
    doc: >-
      The exponential of any square matrix. If it overflows, `info` is -3. Its relative error is
      about epsilon times the problem's condition number. That is the norm of a normal `a`, but can be
      vastly more for one that is far from normal, and rounding alone may then cause an overflow. The
      diagonal of a triangular matrix stays accurate at any norm.
    shapes: a:nn -> exponential:nn
    fields: {a: }
    # It is seldom more than 15 products, but the margin of a deadline must cover 1000.
    flops: {factor: "100 * Volume(n, n, n + 8)"}
    routine: direct expm.h Expm
    check: CheckExpm

  powh:
    <<: &through_eigh
      flops: {factor: "12 * Volume(n, n, n + 50)"}
      spectral: true
      check: CheckHermitianFunction
    doc: A power of a positive semidefinite matrix. If an eigenvalue's power overflows, `info` is -3.
    shapes: a:nn -> power:nn
    fields:
      a: One triangle is read, and the real part of the diagonal.
      p: Any finite number.
      rcond: >-
        Eigenvalues of a modulus up to `rcond` times the largest count as zero, and stay zero for any
        `p`. The default is the dtype's machine epsilon times n, where n counts as 8 to 2048.
      upper: Read the upper triangle.
    required: [p]
    signature: a, p, *, rcond, UPLO
    rules: [CheckPower(call), CheckRcond(call)]
    failure:
      no_convergence: no convergence
      not_positive_definite: an eigenvalue is negative and does not count as zero, and i is 1
    routine: eigen hermitian_functions.h Powh

  logh:
    <<: *through_eigh
    doc: The logarithm of a positive definite matrix.
    shapes: a:nn -> logarithm:nn
    fields:
      a: One triangle is read, and the real part of the diagonal.
      upper: Read the upper triangle.
    signature: a, *, UPLO
    failure:
      no_convergence: no convergence
      not_positive_definite: an eigenvalue is at most max(8, 2 sqrt(n)) machine epsilons times the largest, and i is 1
    routine: eigen hermitian_functions.h Logh

  polar:
    <<: *through_svd
    doc: >-
      Factors a = u p, for any shape and rank. `u` has orthonormal columns, or rows if it is wide,
      and `p` is positive semidefinite. If `p` overflows, `info` is -3.
    shapes: a:mn -> u:mn p:nn
    result: PolarResult
    fields: {a: }
    flops: {factor: "SvdFlops(m, n) + (2 * Volume(m + n, n, k))"}
    routine: orthogonal polar.h Polar
    check: CheckPolar

  ldl_factor:
    doc: >-
      Factors an indefinite a = L D L^H by Bunch and Kaufman's pivoting, in the form of LAPACK's hetrf
      and sytrf. `ld` has D and the multipliers in its lower triangle, and zeros above. A positive
      pivot i is the row, from 1, that was exchanged with row i. Two equal negative ones mark a block
      of order 2, and name the row that was exchanged with its second.
    shapes: a:nn -> ld:nn pivots:n:int
    result: LDLResult
    fields: {a: The lower triangle is read., symmetric: }
    failure: {singular: diagonal entry i of D is zero. The factors are returned all the same}
    keeps_singular_factors: true
    flops: {factor: "ColumnwiseFlops(n, n) / 4"}
    routine: direct ldl_factor.h LdlFactor
    check: CheckLdlFactor

  ldl_solve:
    doc: Solves a x = b from the outputs of `ldl_factor`.
    shapes: ld:nn pivots:n:int b:nr -> x:nr
    fields:
      ld: The lower triangle is read.
      pivots: If they are not such as `ldl_factor` gives, `info` is -2.
      b:
      symmetric:
      vector:
    signature: ld, pivots, b, hermitian, *, vector
    failure: {singular: the block of D at row i is singular}
    flops: {apply: "2 * Volume(n, n, r + 8)"}
    routine: direct ldl_solve.h LdlSolve
    check: CheckLdlSolve
