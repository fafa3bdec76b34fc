"""Calls whose answer the worker spoils, and well-conditioned inputs for them."""

import numpy as np

from hunt.cases import Case
from hunt.measures import matrix_of
from hunt.problems import OBLONG, OPERATIONS, draw_form, make_problem
from hunt.structures import Dice
from linalgd._methods import Operations
from linalgd._program.assembly import Assembly
from linalgd._program.encoding import Encoding, Request
from linalgd._program.program import Part
from linalgd._program.recording import one_step
from linalgd.v1 import admin_pb2, compute_pb2
from support.arrays import DTYPES, adjoint
from support.raw import HANG_SECONDS

# Without factors or vectors, too little is left to check every entry by. Nor is there enough for a
# function of a matrix, or for the number that some variants add.
_PARTLY_CHECKED = (
    *("det", "slogdet", "eigvalsh", "eigvals", "svdvals", "expm", "powh", "logh"),
    *("solve_with_condition", "inv_with_condition", "cholesky_with_jitter", "truncated_eigh"),
)
CHECKED = [op for op in OPERATIONS if op not in _PARTLY_CHECKED]
WORST_CONDITION = 100


class Corrupter(Operations):
    """The client's operations, sent through a Rig's InjectFault. They take `seed` and `once`."""

    def __init__(self, rig):
        self._stub = rig.stub
        self.last_call = None

    def _run(self, call, *, seed=0, once=True, verify=False, check=True):
        program, bindings = one_step(call, keep=False, ttl=None, verify=verify)
        spoilt = Request(Encoding(program, most_steps=1), Part(program, bindings.values), bindings)
        request = admin_pb2.InjectFaultRequest(
            kind=admin_pb2.FAULT_KIND_CORRUPT,
            once=once,
            seed=seed,
            call=compute_pb2.ComputeRequest.FromString(spoilt.message()),
        )
        reply = self._stub.InjectFault(request, timeout=HANG_SECONDS).reply
        assembly = Assembly(program)
        assembly.allocate()
        assembly.receive(spoilt, reply, ())
        self.last_call = assembly.report(retries=0, wall_seconds=0)()
        return assembly.result(call, check)


def draw_case(number, longest=100):
    """Successive numbers go through every operation in every type."""
    turn, op = divmod(number, len(CHECKED))
    op, dice = CHECKED[op], Dice(np.random.default_rng(number), DTYPES[turn % len(DTYPES)])
    most = min(dice.pick(4, 8, 8, 16, 32, 32, 100), longest)
    m = dice.between(1, most)
    n = dice.between(1, most) if op in OBLONG and dice.chance(0.6) else m
    form = draw_form(dice, op, m, n)
    count = dice.pick(1, 2, 3, 7, 40 if most <= 8 else 2)
    problems = [_well_conditioned(dice, form) for _ in range(min(count, 7))]
    places = np.arange(count) % len(problems)
    return Case(form, dice.dtype.name, problems, ["conditioned"] * len(problems), places)


def _well_conditioned(dice, form):
    k = min(form.m, form.n)
    while True:
        u, v = (np.linalg.qr(dice.normal(rows, k))[0] for rows in (form.m, form.n))
        s = np.geomspace(1, 1 / dice.pick(2, 9, 30, 0.99 * WORST_CONDITION), k)
        a = (u * s) @ adjoint(v)
        if form.op in ("eigh", "eigh_subset", "ldl_factor", "ldl_solve"):
            mirrored = adjoint(u) if form.options.get("hermitian", True) else u.T
            a = (u * s * dice.rng.choice([-1, 1], k)) @ mirrored
        elif form.op == "solve_triangular":
            r = np.linalg.qr(a, "r")
            a = r if form.options["upper"] else r.T
        problem = make_problem(dice, form, a)
        if _is_well_conditioned(problem):
            return problem


def _is_well_conditioned(problem):
    if problem.op in ("orgqr", "ormqr"):
        return True
    a, b = problem.operands.get("a"), problem.operands.get("b")
    if problem.op == "matmul" and not np.linalg.cond(b) <= WORST_CONDITION:
        return False
    if problem.op == "lstsq" and len(a) > a.shape[1]:
        # The residuals of a system that has a solution are rounding errors, and nothing but.
        residual = b - a @ np.linalg.lstsq(a, b)[0]
        if WORST_CONDITION * np.linalg.norm(residual) < np.linalg.norm(b):
            return False
    return np.linalg.cond(matrix_of(problem)[0]) <= WORST_CONDITION
