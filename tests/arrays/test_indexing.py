"""Random indices read and write what they do in NumPy, and assignment changes one array only."""

import copy

import numpy as np
import pytest

import linalgd.array_api as xp
from arrays.comparing import assert_close, assert_same
from arrays.drawing import ALL, Draw


def draw_key(d, shape, kinds):
    """Its integer arrays broadcast with each other, and with its one mask at most."""
    items, axis, common = [], 0, d.choice((), (3,), (2, 3), (0,))
    while axis < len(shape) and d.rng.random() < 0.9:
        kind, size = d.choice(*kinds), shape[axis]
        if kind == "new":
            items.append(None)
            continue
        if kind == "mask" and not any(isinstance(item, np.ndarray) for item in items):
            items.append(d.array(shape[axis : axis + d.number(0, 2)], "bool"))
            common, axis = (int(items[-1].sum()),), axis + items[-1].ndim
            continue
        if kind == "integer" and size:
            items.append(d.number(-size, size - 1))
        elif kind == "array" and size:
            items.append(d.indices(d.narrowed(common), min(size, 100), d.choice("int64", "int8")))
        else:
            ends = (d.choice(None, d.number(-size - 2, size + 2)) for _ in range(2))
            items.append(slice(*ends, d.choice(None, 1, 2, -1, -3)))
        axis += 1
    if axis == len(shape) and d.flag():
        place = d.number(0, len(items))
        is_whole = place < len(items) and isinstance(items[place], slice)
        items[place : place + is_whole] = [...]
    return tuple(items)


def on_server(d, key, client):
    return tuple(
        d.on_server(item, client) if isinstance(item, np.ndarray) and d.flag() else item
        for item in key
    )


KEYS = {
    "basic": ("slice", "slice", "integer", "new"),
    "arrays": ("slice", "integer", "array", "array", "new"),
    "masks": ("slice", "integer", "mask", "mask", "array", "new"),
}


@pytest.mark.parametrize("kinds", KEYS)
def test_reading(kinds, rng, client):
    results, expected = [], []
    for dtype in ALL * 25:
        d = Draw(rng, dtype)
        a = d.array()
        key = draw_key(d, a.shape, KEYS[kinds])
        results.append(d.on_server(a, client)[on_server(d, key, client)])
        expected.append((a[key], f"{a.shape} {key}"))
    for actual, (reference, note) in zip(xp.to_numpy(*results), expected, strict=True):
        assert_close(actual, reference, note=note)


@pytest.mark.parametrize("kinds", KEYS)
def test_writing(kinds, rng, client):
    results, expected = [], []
    for dtype in ALL * 25:
        d = Draw(rng, dtype)
        a = d.array()
        key, x = draw_key(d, a.shape, KEYS[kinds]), d.on_server(a, client)
        values, before = d.choice(d.scalar(), d.array(d.narrowed(a[key].shape))), x[...]
        is_array = isinstance(values, np.ndarray)
        x[on_server(d, key, client)] = d.on_server(values, client) if is_array else values
        after = a.copy()
        after[key] = np.broadcast_to(values, a[key].shape)
        results += x, before
        expected += (after, f"{a.shape} {key} {values}"), (a, "the view")
    for actual, (reference, note) in zip(xp.to_numpy(*results), expected, strict=True):
        assert_close(actual, reference, note=note)


def test_assignment_changes_no_other_array(put):
    a = np.arange(6.0).reshape(2, 3)
    original, x = a.copy(), put(a)
    a[:] = -1
    others = [x[...], x.mT.mT, xp.reshape(x, (2, 3)), x + 0, copy.copy(x), copy.deepcopy(x)]
    others += xp.astype(x, xp.float64), xp.asarray(x, copy=True), +x, xp.real(x), xp.roll(x, 0)
    x[0, 0] = 9
    x[x > 3] = 7
    x *= 2
    np.asarray(x)[:] = 0
    assert_same(x, np.array([[14.0, 2, 4], [6, 14, 14]]))
    for other in others:
        assert_same(other, original)
        other[1] = 0
    assert_same(x, np.array([[14.0, 2, 4], [6, 14, 14]]))


def test_only_an_array_from_empty_is_filled_through_its_slices(client):
    filled, zeros = xp.empty((2, 2, 2), device=client), xp.zeros((2, 2, 2), device=client)
    for x in (filled, zeros):
        x[...] = 0
        first, second, earlier = x[0], x[1, :, :], x + 0
        first[[0, 1], [0, 1]] = 1
        second[[1, 1], [1, 0]] = xp.asarray([2.0, 3.0], device=client)
        second[second > 0] = second[:] = second[0, 0] = 9.0
        assert_same(first, np.eye(2))
        assert_same(earlier, np.zeros((2, 2, 2)))
    assert_same(filled, np.array([np.eye(2), [[0, 0], [3, 2]]]))
    assert_same(zeros, np.zeros((2, 2, 2)))


def test_an_array_may_be_assigned_to_itself(put):
    x = put(np.arange(5))
    x[1:] = x[:-1]
    x[::-1] = x
    x[[0, 0]] += 10
    assert_same(x, np.array([13, 2, 1, 0, 0]))


def test_values_take_the_dtype_of_their_array(put):
    x = put([1, 2, 3, 4], "int16")
    x[0], x[[1]], x[x == 3] = 7.9, put([-2.5]), put(5.5)
    assert_same(x, np.int16([7, -2, 5, 4]))
    with pytest.raises(TypeError, match="cannot hold complex"):
        x[0] = put(1j)
    with pytest.raises(TypeError, match="cannot hold complex"):
        x[0] = 1j


def test_a_mask_with_one_value_stays_lazy(counted):
    x = xp.asarray(np.arange(12.0).reshape(3, 4), device=counted)
    x[x > 9] = 0
    x[:, x[0] == 1] = -1
    x[x[:, 0] == 4] = xp.arange(4.0, device=counted)
    assert counted.programs == []
    assert_same(x, np.array([[0.0, -1, 2, 3], [0, 1, 2, 3], [8, -1, 0, 0]]))


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (3, "index 3 is out of range for axis 0, of size 3"),
        ((0, -5), "index -5 is out of range for axis 1, of size 4"),
        ([0, 17], "index 17 is out of range"),
        ((0, 0, 0), "for 3 axes"),
        ((..., ...), "one ellipsis"),
        (1.0, "an index is 1.0"),
        (np.ones(2), "dtype float64"),
        (np.ones(4, bool), "mask of shape"),
        (([0, 1], [0, 1, 2]), "do not broadcast"),
    ],
)
def test_a_bad_index_is_refused_at_its_line(put, key, message):
    x = put(np.zeros((3, 4)))
    with pytest.raises(IndexError, match=message):
        x[key]
    with pytest.raises(IndexError, match=message):
        x[key] = 1


def assigned(x, key):
    x = x[...]
    x[key] = 1
    return x


@pytest.mark.parametrize(
    "use",
    [
        lambda x, i: x[i],
        lambda x, i: x[0, i],
        lambda x, i: x[i * 0, i],  # Element 77 of the whole array exists.
        lambda x, i: xp.take(x, i, axis=1),
        lambda x, i: xp.take_along_axis(x, i[None, :]),
        lambda x, i: assigned(x, i),
        lambda x, i: assigned(x, (i * 0, i)),
    ],
)
@pytest.mark.parametrize("bad", [77, -77])
def test_a_computed_index_out_of_range_is_named(put, use, bad):
    x = put(np.zeros((30, 40))) + 1
    result = use(x, put([1, bad - 1]) + 1)
    for _ in range(2):
        with pytest.raises(IndexError, match=rf"^\w+: the index {bad} is out of range"):
            np.asarray(result)
    assert float(xp.sum(x)) == 1200
