"""The manual's examples run, and its tables leave nothing out."""

import inspect
import re

import pytest

import linalgd
from support.environment import ROOT

pytestmark = pytest.mark.skipif(not (ROOT / "docs").is_dir(), reason="needs the source tree")


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def missing(names, page):
    assert names
    return [name for name in names if not re.search(f"`{name}[`(]", read(page))]


@pytest.mark.parametrize("page", ["docs/clients.md", "docs/api.md"])
def test_python_examples(shared_server, page):
    examples = re.findall(r"```python\n(.*?)```", read(page), re.DOTALL)
    assert examples
    source = "\n".join(examples).replace("localhost:50051", shared_server.address)
    exec(source.replace("/run/linalgd/local", str(shared_server.socket)), {})


def test_every_operation_is_described(client):
    assert missing(client.server_info().operations, "docs/operations.md") == []


def test_every_setting_is_described():
    _, *settings = inspect.signature(linalgd.Client).parameters
    assert missing(settings, "docs/clients.md") == []


def test_every_limit_is_described():
    flags = re.search(r"void AddLimits.*?\n}", read("server/config.cc"), re.DOTALL).group()
    assert missing(re.findall(r'"(--[a-z-]+)"', flags), "docs/limits.md") == []


def test_every_reason_is_described():
    assert missing(re.findall(r'"([A-Z_]+)",', read("src/core/error.h")), "docs/api.md") == []
