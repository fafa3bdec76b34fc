"""Dtypes, their promotion, and what the namespace says about itself."""

import itertools

import array_api_strict as strict
import numpy as np
import pytest

import linalgd
import linalgd.array_api as xp
from arrays.comparing import assert_close, assert_same
from arrays.drawing import ALL, FLOATING, INTEGERS, NUMBERS, Draw

KINDS = ["bool", "signed integer", "unsigned integer", "integral", "real floating"]
KINDS += ["complex floating", "numeric", ("bool", "real floating")]


def test_promotion_is_numpys_and_casting_the_standards():
    for a, b in itertools.product(ALL, ALL):
        assert xp.result_type(getattr(xp, a), getattr(xp, b)) == np.result_type(a, b)
        expected = strict.can_cast(getattr(strict, a), getattr(strict, b))
        assert xp.can_cast(getattr(xp, a), getattr(xp, b)) == expected, (a, b)
    for name, number in itertools.product(ALL, (True, 1, 1.0, 1j)):
        assert xp.result_type(getattr(xp, name), number) == np.result_type(name, number)


@pytest.mark.parametrize("name", ["add", "less", "divide", "maximum"])
def test_mixed_kinds_are_computed_as_in_numpy(name, rng, put):
    dtypes = [each for each in (*NUMBERS, "float16") if name == "add" or "complex" not in each]
    draw = Draw(rng, "bool")
    pairs = [
        [draw.array((9,), each, special=False) for each in pair]
        for pair in itertools.product(["bool", *dtypes], dtypes)
    ]
    results = xp.to_numpy(*[getattr(xp, name)(put(a), put(b)) for a, b in pairs])
    for (a, b), result in zip(pairs, results, strict=True):
        with np.errstate(all="ignore"):
            assert_close(result, getattr(np, name)(a, b), note=f"{a!r} {b!r}")


def test_kinds_and_limits(put):
    for name, kind in itertools.product(ALL, KINDS):
        assert xp.isdtype(getattr(xp, name), kind) == strict.isdtype(getattr(strict, name), kind)
    assert xp.isdtype(xp.int8, (xp.int8, "bool"))
    assert not xp.isdtype(xp.int8, xp.int16)
    for name in FLOATING:
        ours, theirs = xp.finfo(put([], name)), strict.finfo(getattr(strict, name))
        for field in ("bits", "eps", "max", "min", "smallest_normal"):
            assert getattr(ours, field) == getattr(theirs, field)
            assert type(getattr(ours, field)) is type(getattr(theirs, field))
        assert ours.dtype == np.finfo(name).dtype
    for name in INTEGERS:
        theirs = strict.iinfo(getattr(strict, name))
        assert xp.iinfo(getattr(xp, name)) == (theirs.bits, theirs.max, theirs.min, np.dtype(name))


def test_broadcast_shapes(rng):
    draw = Draw(rng, "bool")
    for count in [0, 1, 2, 3] * 20:
        shape = draw.shape()
        shapes = [draw.narrowed(shape) for _ in range(count)]
        assert xp.broadcast_shapes(*shapes) == strict.broadcast_shapes(*shapes)


def test_the_namespace_describes_itself(client, put):
    info, theirs = xp.__array_namespace_info__(), strict.__array_namespace_info__()
    assert info.capabilities() == {**theirs.capabilities(), "max dimensions": 16}
    for kind in (None, *KINDS):
        assert info.dtypes(device=client, kind=kind) == {
            name: getattr(xp, name) for name in theirs.dtypes(kind=kind)
        }
    assert {kind: getattr(strict, own.name) for kind, own in info.default_dtypes().items()} == (
        theirs.default_dtypes()
    )
    linalgd.set_default(client)
    assert info.default_device() is client
    assert info.devices() == (client,)
    assert xp.ones(2).device is client
    assert put(1).__array_namespace__(api_version="2023.12") is xp
    with pytest.raises(ValueError, match="api_version"):
        put(1).__array_namespace__(api_version="1999.12")


def test_integers_become_float64_in_floating_functions(put):
    a = np.arange(1, 5)
    for name in ("bool", *INTEGERS):
        wide = a.astype(name).astype(float)
        assert_close(np.asarray(xp.sqrt(put(a, name))), np.sqrt(wide), 1)
        assert_same(xp.mean(put(a, name)), wide.mean())
        assert_same(put(a, name) / 1024, wide / 1024)


@pytest.mark.parametrize("dtype", ["bool", *FLOATING])
def test_isin_and_truth_take_more_than_the_standard_asks(dtype, rng, put):
    draw = Draw(rng, dtype)
    a = draw.array((60,))
    for others in (draw.array((5,)), draw.array((40,))):
        assert_same(xp.isin(put(a), put(others)), (a[:, None] == others).any(axis=1))
        assert_same(xp.isin(put(a), put(others), invert=True), (a[:, None] != others).all(axis=1))
    assert_same(xp.astype(put(a), xp.bool), a != 0)
    assert_same(xp.logical_not(put(a)), a == 0)


def test_floating_numbers_are_held_to_an_integers_range(put):
    x = put([np.nan, -np.inf, -1.9, 1.9, 300.0, np.inf])
    assert_same(xp.astype(x, xp.uint8), np.uint8([0, 0, 0, 1, 255, 255]))
    assert_same(xp.astype(x, xp.int64), np.int64([0, -(2**63), -1, 1, 300, 2**63 - 1]))


def test_narrow_arrays_travel_as_they_are(counted):
    a = np.arange(1000, dtype=np.float16)
    assert_same(xp.sum(xp.asarray(a, dtype=xp.float64, device=counted)), a.sum(dtype=float))
    assert counted.programs[0].sent_bytes == a.nbytes


def test_bfloat16_arrives_as_float32(put):
    bits = np.float32([1.5, -2, np.inf]).view("<u4") >> 16
    assert_same(put(bits.astype("<u2").view([("bfloat16", "<u2")])), np.float32([1.5, -2, np.inf]))


def test_either_byte_order_is_read(put):
    assert_same(put(np.arange(3, dtype=">i4")) + 1, np.int32([1, 2, 3]))
