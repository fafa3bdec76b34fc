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

operations:
  solve:
    doc: Solves a x = b by LU with partial pivoting.
    shapes: a:nn b:nr -> x:nr
    fields: {a: , b: , vector: }
    signature: a, b, *, vector
    failure: {singular: "pivot i is zero, so `a` is singular"}
    flops: {factor: LuFlops(n), apply: "2 * Volume(n, n, r)"}
    routine: direct lu.h Solve
    check: CheckSolve

  inv:
    doc: Inverts a by LU with partial pivoting.
    shapes: a:nn -> inverse:nn
    fields: {a: }
    failure: {singular: pivot i is zero}
    flops: {factor: 4 * LuFlops(n)}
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
    failure: {not_positive_definite: the leading minor of order i is not positive definite}
    flops: {factor: LuFlops(n) / 2}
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
    result: QRResult
    fields: {a: , mode: }
    flops: {factor: "QrFlops(m, n) + (4 * Volume(m, k, k))"}
    unless:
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
      a: One triangle is read, and the real part of the diagonal.
      b: Positive definite, and read like `a`.
      upper: Read the upper triangles.
    signature: a, UPLO, *, b
    cpp_signature: a, upper, b
    failure:
      no_convergence: no convergence
      not_positive_definite: the leading minor of order i of `b` is not positive definite
    flops: {apply: "10 * Volume(n, n, n + 50)"}
    spectral: true
    routine: eigen eigh.h Eigh
    check: CheckEigh

  eigvalsh:
    <<: *eigh
    doc: The eigenvalues of `eigh` alone.
    shapes: a:nn b?:nn -> eigenvalues:n:real
    result:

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
    result: SVDResult
    fields: {a: , thin: }
    flops: {factor: "SvdFlops(m, n)", apply: "4 * Volume(m, n, std::max(m, n))"}
    unless:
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
    fields: {a: }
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
