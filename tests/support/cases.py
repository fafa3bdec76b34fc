"""Draws the shapes, options and memory orders of property tests."""

import numpy as np

from support import arrays, ratios

# Both sides of the orders at which a GPU changes its path.
_SIZES = (0, 1, 2, 3, 4, 5, 8, 9, 16, 17, 32, 33, 45)
_CASES = 50


def _strided(a):
    wide = np.full((*a.shape[:-1], 2 * a.shape[-1]), 7, a.dtype)
    wide[..., ::2] = a
    return wide[..., ::2]


def _unaligned(a):
    return np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape)


def _as_list(a):
    # A list has neither single precision nor axes after an empty one.
    return a.tolist() if a.size and a.dtype.char in "dDil" else a


LAYOUTS = {
    "C": lambda a: a,
    "Fortran": np.asfortranarray,
    "transposed": lambda a: a.swapaxes(0, -1).copy().swapaxes(0, -1),
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "strided": _strided,
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned and read-only": _unaligned,
    "list": _as_list,
}


class Case:
    """The random choices of one call."""

    def __init__(self, rng, dtype):
        self.rng = rng
        self.dtype = np.dtype(dtype)
        self.batch = tuple(self.pick(0, *[1, 2, 3] * 6) for _ in range(self.pick(0, 1, 2)))

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def flag(self):
        return self.pick(False, True)

    def size(self):
        return self.pick(*_SIZES)

    def trans(self):
        return self.pick("N", "T", "C")

    def scalar(self):
        return self.pick(0, 1, -2.5, 0.5 - 1.5j if self.dtype.kind == "c" else 0.5)

    def shape(self, *matrix):
        """`matrix`, after a batch that broadcasts with every other of this case."""
        kept = self.batch[self.pick(0, 0, 0, 1, 2) :]
        return (*(self.pick(size, size, 1) for size in kept), *matrix)

    def normal(self, *matrix):
        return arrays.normal(self.rng, self.shape(*matrix), self.dtype)

    def conditioned(self, *matrix, rank=None):
        return arrays.conditioned(self.rng, self.shape(*matrix), self.dtype, rank)

    def hermitian(self, n):
        return arrays.hermitian(self.rng, self.shape(n, n), self.dtype)

    def positive_definite(self, n):
        root = self.conditioned(n, n)
        half = root @ arrays.adjoint(root) / 2
        return half + arrays.adjoint(half)

    def right_hand_side(self, rows):
        """`b` as matrices, `b` and `vector` to send, and the index that takes a solution there."""
        form = self.pick("matrices", "matrices", "vectors", "one vector")
        if form == "matrices":
            b = self.normal(rows, self.pick(0, 1, 2, 7, 40))
            return b, b, False, ...
        b = self.normal(rows) if form == "vectors" else arrays.normal(self.rng, (rows,), self.dtype)
        return b[..., None], b, form == "vectors", (..., 0)

    def one_triangle(self, a, upper, unit_diagonal=False):
        """`a` with NaN wherever it must not be read."""
        is_read = arrays.triangle(np.ones(a.shape[-2:], bool), upper)
        if unit_diagonal:
            np.fill_diagonal(is_read, False)
        return np.where(is_read, a, np.nan).astype(a.dtype)

    def call(self, operation, *operands, **options):
        """Calls `operation` with each array in some memory order, and says how."""
        notes = []

        def lay_out(value):
            if not isinstance(value, np.ndarray) or not value.ndim:
                notes.append(repr(value))
                return value
            layout = self.pick(*LAYOUTS)
            notes.append(f"{value.dtype}{list(value.shape)} {layout}")
            return LAYOUTS[layout](value)

        arguments = [lay_out(operand) for operand in operands]
        keywords = {name: lay_out(value) for name, value in options.items()}
        print(f"{operation.__name__}({', '.join(notes)}), the last by the names {list(options)}")
        return operation(*arguments, **keywords)


def cases(rng, dtype):
    return (Case(rng, dtype) for _ in range(_CASES))


def assert_matches(ours, reference, dtype, order, axes=2):
    """`ours` has this dtype and the reference's shape, and is as near to it as rounding allows.

    The problem must be well conditioned. Errors are relative to the largest entry over the last
    `axes` axes, and may grow with the `order`.
    """
    assert (ours.shape, ours.dtype) == (reference.shape, dtype)
    last = tuple(range(-min(axes, reference.ndim), 0))
    scale = abs(reference).max(last, keepdims=True, initial=0) * max(order, 2) * ratios.ulp(ours)
    ratios.assert_ratio("difference", abs(ours - reference), scale, ratios.LINEAR)


def each_matrix(function, output_shape, *operands):
    """Applies a function of single matrices over a broadcast batch, in double precision."""
    batch = np.broadcast_shapes(*(a.shape[:-2] for a in operands))
    stacks = [np.broadcast_to(arrays.widen(a), batch + a.shape[-2:]) for a in operands]
    output = np.zeros(batch + output_shape, np.result_type(*stacks))
    if all(a.size for a in operands):
        for index in np.ndindex(batch):
            output[index] = function(*(stack[index] for stack in stacks))
    return output
