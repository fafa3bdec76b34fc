"""Draws random shapes, dtypes and elements, and puts them on the server as random views."""

import numpy as np

import linalgd.array_api as xp

BOOL = ("bool",)
SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
FLOATS = ("float32", "float64")
COMPLEX = ("complex64", "complex128")
INTEGERS = SIGNED + UNSIGNED
REALS = INTEGERS + FLOATS
FLOATING = FLOATS + COMPLEX
NUMBERS = INTEGERS + FLOATING
ALL = BOOL + NUMBERS

_SPECIAL = (0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, 2.0, -3.0, np.inf, -np.inf, np.nan)


class Draw:
    """One trial's choices. `dtype` is the one that this trial is to cover."""

    def __init__(self, rng, dtype):
        self.rng = rng
        self.dtype = np.dtype(dtype)

    def choice(self, *options):
        return options[self.rng.integers(len(options))]

    def flag(self):
        return self.choice(False, True)

    def number(self, low, high):
        """Both ends are included."""
        return int(self.rng.integers(low, high + 1))

    def size(self, empty=True):
        return self.choice(0 if empty else 1, 1, 2, 2, 3, 3, 4, 5, 5, 7)

    def shape(self, least=0, most=4, empty=True):
        """Now and then one axis is longer than a block of threads."""
        shape = [self.size(empty) for _ in range(self.number(least, most))]
        if 0 < len(shape) < 4 and self.rng.random() < 0.15:
            shape[self.rng.integers(len(shape))] = self.choice(33, 130, 300)
        return tuple(shape)

    def batch(self):
        return tuple(self.size() for _ in range(self.number(0, 2)))

    def narrowed(self, shape):
        """A shape that broadcasts to this one."""
        kept = shape[self.choice(0, 0, self.number(0, len(shape))) :]
        return tuple(self.choice(size, size, 1) for size in kept)

    def axis(self, rank):
        return self.number(-rank, rank - 1)

    def axes(self, rank):
        chosen = self.rng.permutation(rank)[: self.number(0, rank)]
        return tuple(int(axis) - self.choice(0, rank) for axis in chosen)

    def any_axes(self, rank):
        return self.choice(None, self.axes(rank), self.axis(rank) if rank else None)

    def akin(self, dtypes):
        """A dtype that the standard promotes with this trial's."""

        def is_akin(other):
            kinds = self.dtype.kind + np.dtype(other).kind + np.result_type(self.dtype, other).kind
            return any(set(kinds) <= set(family) for family in ("b", "iu", "fc"))

        return self.choice(self.dtype, np.dtype(self.choice(*filter(is_akin, dtypes))))

    def array(self, shape=None, dtype=None, special=True):
        """With `special`, a third of the elements are zeros, infinities, limits and the like."""
        shape = self.shape() if shape is None else shape
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < self.choice(0.1, 0.5, 0.9))
        if dtype.kind == "c":
            array = np.empty(shape, dtype)
            array.real, array.imag = (self.array(shape, array.real.dtype, special) for _ in "ri")
            return array
        if dtype.kind == "f":
            plain, odd = self.rng.normal(size=shape) * 2, np.array(_SPECIAL, dtype)
        else:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            plain = self.rng.integers(max(low, -9), 10, shape)
            odd = np.array([low, low + 1, 0, 1, high // 2 + 1, high - 1, high], dtype)
        is_odd = self.rng.random(shape) < (1 / 3 if special else 0)
        return np.where(is_odd, self.rng.choice(odd, shape), np.asarray(plain).astype(dtype))

    def scalar(self):
        """A Python number that may stand beside this trial's dtype."""
        numbers = {"b": (True, False), "u": (0, 1, 3), "i": (0, 2, -3), "f": (2, 0.5, -1.25)}
        return self.choice(*numbers.get(self.dtype.kind, (3, -0.5, 1 - 2j)))

    def indices(self, shape, size, dtype="int64"):
        low = 0 if np.dtype(dtype).kind == "u" else -size
        return np.asarray(self.rng.integers(low, max(size, 1), shape)).astype(dtype)

    def matrices(self, shape):
        """Their singular values lie between 1 and 3, so that all results are well determined."""
        *batch, m, n = shape
        left, right = (np.linalg.qr(self._wide((*batch, size, size)))[0] for size in (m, n))
        k = min(m, n)
        return ((left[..., :k] * np.linspace(3, 1, k)) @ right[..., :k, :]).astype(self.dtype)

    def _wide(self, shape):
        return self.array(shape, np.result_type(self.dtype, float), special=False)

    def positive(self, shape):
        a = self.matrices(shape)
        return a @ np.swapaxes(a, -1, -2).conj()

    def on_server(self, a, client):
        """An array with these elements, which lie in some larger or rearranged tensor."""
        order = self.rng.permutation(a.ndim) if self.flag() else np.arange(a.ndim)
        moved = a.transpose(order)
        steps = [self.choice(1, 1, 1, 2, -1, -2) for _ in moved.shape]
        if self.flag():
            steps = [1] * a.ndim
        starts = [self.choice(0, 1) if step != 1 else 0 for step in steps]
        sizes = [s + abs(step) * n for s, step, n in zip(starts, steps, moved.shape, strict=True)]
        base = self.array(tuple(sizes), a.dtype)
        cut = (*[slice(s, None, abs(step)) for s, step in zip(starts, steps, strict=True)], ...)
        flips = (*[slice(None, None, step // abs(step)) for step in steps], ...)
        base[cut][flips] = moved
        x = xp.asarray(base, device=client)
        if self.flag():  # The result of a step, of which the client knows nothing.
            x = xp.concat([xp.zeros(0, dtype=x.dtype, device=client), x], axis=None)
            x = xp.reshape(x, base.shape)
        return xp.permute_dims(x[cut][flips], [int(axis) for axis in np.argsort(order)])
