"""Holds a dashboard to the models of Grafana's Foundation SDK, which are generated from its schema.

The SDK reads without complaint: it drops a key that it does not know, and keeps any value. So this
looks for what it dropped, and compares what it kept with the types that the models declare.
"""

import enum
import json
import types
import typing
from collections.abc import Iterator
from typing import Any

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.cog.runtime import UnknownDataquery, panelcfg_config
from grafana_foundation_sdk.models.dashboard import Dashboard, DataTransformerConfig, Panel


def _dropped(given: Any, kept: Any, path: str) -> Iterator[str]:
    if isinstance(given, dict) and isinstance(kept, dict):
        for key, value in given.items():
            if key in kept:
                yield from _dropped(value, kept[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is not in the schema"
    elif isinstance(given, list) and isinstance(kept, list):
        for index, pair in enumerate(zip(given, kept, strict=True)):
            yield from _dropped(*pair, f"{path}[{index}]")


def _has_type(value: Any, hint: Any) -> bool:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return any(_has_type(value, each) for each in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(_has_type(each, arguments[0]) for each in value)
    if isinstance(hint, enum.EnumMeta):
        return value in list(hint)
    if hint in (int, float):
        return type(value) in (int, hint)
    return isinstance(value, origin or hint)


def _mistyped(model: Any, path: str) -> Iterator[str]:
    if isinstance(model, list):
        for index, each in enumerate(model):
            yield from _mistyped(each, f"{path}[{index}]")
    elif isinstance(model, UnknownDataquery):
        yield f"{path} is a query of an unknown data source"
    elif isinstance(model, Panel) and panelcfg_config(model.type_val) is None:
        yield f"{path} has the unknown type {model.type_val!r}"
    elif hasattr(model, "to_json"):
        for name, hint in typing.get_type_hints(type(model)).items():
            value = getattr(model, name)
            if not _has_type(value, hint):
                yield f"{path}.{name} cannot be {value!r}"
            yield from _mistyped(value, f"{path}.{name}")


def violations(dashboard: dict[str, Any]) -> list[str]:
    """Where the dashboard departs from the schema."""
    register_default_plugins()
    model = Dashboard.from_json(dashboard)
    for panel in model.panels:
        # The SDK leaves these unread.
        if steps := getattr(panel, "transformations", None):
            panel.transformations = [DataTransformerConfig.from_json(step) for step in steps]
    kept = json.loads(json.dumps(model, cls=JSONEncoder))
    return [*_dropped(dashboard, kept, "dashboard"), *_mistyped(model, "dashboard")]
