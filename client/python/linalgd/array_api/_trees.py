"""Takes nested tuples, lists and dicts apart into their leaves, and puts them together again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any


def flatten(tree: Any, is_leaf: Callable[[Any], bool], leaves: list[Any]) -> Any:
    """Appends to `leaves`, and returns the layout, which holds all that is no leaf."""
    if is_leaf(tree):
        leaves.append(tree)
        return None
    kind = type(tree)
    if kind is dict:
        return kind, tuple(tree), tuple([flatten(each, is_leaf, leaves) for each in tree.values()])
    if kind in (tuple, list) or (isinstance(tree, tuple) and hasattr(tree, "_make")):
        return kind, (), tuple([flatten(each, is_leaf, leaves) for each in tree])
    return None, tree, ()


def rebuild(layout: Any, leaves: Iterator[Any]) -> Any:
    if layout is None:
        return next(leaves)
    kind, own, children = layout
    if kind is None:
        return own
    items = [rebuild(child, leaves) for child in children]
    return (
        dict(zip(own, items, strict=True)) if kind is dict else getattr(kind, "_make", kind)(items)
    )
