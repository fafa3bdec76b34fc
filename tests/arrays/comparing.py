"""Runs a case of a function here, in array-api-strict and in NumPy, and compares the results."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import array_api_strict as strict
import numpy as np

import linalgd.array_api as xp
from arrays.drawing import ALL, Draw

_LEAST_TRIALS = 48


@dataclass(frozen=True)
class Case:
    """`arguments` draws them for one trial, with a dict of keywords as the last if there are any.

    A floating result may be off by `ulps` epsilons of itself, or of what `scale` makes of the
    arguments. With 0 it must have the same bits. `settle` removes what a result is free to choose.
    `numpy` is the same function there, if that has another name or other keywords.
    """

    arguments: Callable
    dtypes: tuple = ALL
    ulps: float = 0
    scale: Callable | None = None
    settle: Callable | None = None
    numpy: Callable | None = None
    makes: bool = False
    """It takes a device."""
    signed_zeros: bool = True


def hold(name, case, rng, client):
    trials = []
    for number in range(max(_LEAST_TRIALS, 6 * len(case.dtypes))):
        draw = Draw(rng, case.dtypes[number % len(case.dtypes)])
        args = list(case.arguments(draw))
        keywords = args.pop() if args and isinstance(args[-1], dict) else {}
        ours = _converted((args, keywords), functools.partial(draw.on_server, client=client), xp)
        result = _function(xp, name)(
            *ours[0], **ours[1], **({"device": client} if case.makes else {})
        )
        assert not any(x is y for x in _outputs(result) for y in ours[0])
        trials.append((args, keywords, result))

    fetched = iter(xp.to_numpy(*[x for *_, result in trials for x in _outputs(result)]))
    for args, keywords, result in trials:
        actual = [next(fetched) for _ in _outputs(result)]
        assert [(x.shape, x.dtype) for x in _outputs(result)] == [
            (a.shape, a.dtype) for a in actual
        ]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            theirs = _converted((args, keywords), strict.asarray, strict)
            standard = _function(strict, name)(*theirs[0], **theirs[1])
            plain = (case.numpy or _function(np, name))(*args, **keywords)
            scale = case.scale and case.scale(*args, **keywords)
        assert getattr(result, "_fields", None) == getattr(standard, "_fields", None)
        for reference in (standard, plain):
            expected = [np.asarray(each) for each in _outputs(reference)]
            note = f"{name} of {args} with {keywords}"
            assert [(a.shape, a.dtype) for a in actual] == [(a.shape, a.dtype) for a in expected], (
                note
            )
            settled = [case.settle(*each) if case.settle else each for each in (actual, expected)]
            for a, b in zip(*settled, strict=True):
                assert_close(a, b, case.ulps, scale, note, case.signed_zeros)


def assert_close(actual, expected, ulps=0, scale=None, note="", signed_zeros=True):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), note
    is_wrong = np.zeros(expected.shape, bool)
    if expected.dtype.kind not in "fc":
        is_wrong = actual != expected
    else:
        info = np.finfo(expected.dtype)
        parts = [(actual.real, expected.real), (actual.imag, expected.imag)]
        with np.errstate(all="ignore"):
            size = sum(np.where(np.isfinite(b), abs(b.astype(float)), 0) for _, b in parts)
            bound = ulps * float(info.eps) * (size if scale is None else scale)
            bound = np.where(np.isfinite(bound), bound, 0) + (ulps and float(info.tiny))
            for a, b in parts:
                is_same = (a == b) | (np.isnan(a) & np.isnan(b))
                is_wrong |= ~(is_same | (abs(a - b) <= bound))
                if signed_zeros and (not ulps or (scale is None and expected.dtype.kind == "f")):
                    is_wrong |= (a == 0) & (b == 0) & (np.signbit(a) != np.signbit(b))
    places = np.argwhere(is_wrong)[:3].tolist()
    assert not is_wrong.any(), (
        f"{actual[is_wrong][:3]} != {expected[is_wrong][:3]} at {places}: {note}"
    )


def assert_same(x, expected):
    assert isinstance(x, xp.Array)
    assert_close(np.asarray(x), expected)


def _function(namespace, name):
    return functools.reduce(getattr, name.split("."), namespace)


def _outputs(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def _converted(value, convert, namespace):
    if isinstance(value, np.ndarray):
        return convert(value)
    if isinstance(value, np.dtype):
        return getattr(namespace, value.name)
    if isinstance(value, dict):
        return {key: _converted(each, convert, namespace) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return type(value)(_converted(each, convert, namespace) for each in value)
    return value
