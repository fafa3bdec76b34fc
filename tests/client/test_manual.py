"""The manual's samples run, its links lead somewhere, and its tables leave nothing out.

Those of linalgctl's own page are run with linalgctl's tests.
"""

import inspect
import json
import os
import re
import shlex
import textwrap
from pathlib import Path

import grpc
import pytest

import linalgd
from linalgd.v1.admin_pb2 import GetStatusRequest
from linalgd.v1.service_pb2_grpc import LinearAlgebraServiceStub
from support.environment import ROOT, bin_dir
from support.server import clean_environment
from support.sharing import LocalServer

tools = pytest.importorskip("deploy.harness.tools", reason="needs the source tree")
pki = pytest.importorskip("deploy.harness.pki")
secured = pytest.importorskip("deploy.harness.secured")

PAGES = ["README.md", "client/examples/README.md"]
PAGES += sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/*.md"))
HEADLESS = "linalgd-headless.compute.svc"


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def missing(names, page):
    assert names
    return [name for name in names if not re.search(f"`{name}[`(]", read(page))]


def blocks(page, language):
    found = re.findall(f"```{language}\n(.*?)```", read(page), re.DOTALL)
    assert found
    return found


def commands(page, program):
    """The indented samples that start with `program`, as lists of words."""
    lines = re.findall(f"^    ({program} .*)", read(page).replace("\\\n", ""), re.MULTILINE)
    assert lines
    return [shlex.split(line, comments=True) for line in lines]


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", ["README.md", "docs/clients.md", "docs/api.md", "docs/arrays.md", "docs/gpu-memory.md"]
)
def test_python_examples(shared_server, page):
    source = "\n".join(blocks(page, "python")).replace("localhost:50051", shared_server.address)
    exec(source.replace("/run/linalgd/local", str(shared_server.socket)), {})


@pytest.mark.parametrize("page", ["docs/numpy.md", "docs/tutorial.md"])
def test_python_examples_on_the_default_client(shared_server, page):
    source = "\n".join(blocks(page, "python")).replace("localhost:50051", shared_server.address)
    try:
        exec(source, {})
    finally:
        linalgd.set_default(None)


def test_grpcurl_examples(shared_server):
    script = "".join(blocks("docs/api.md", "sh")).replace("localhost:50051", shared_server.address)
    output = tools.run("bash", "-ec", script.replace("grpcurl", tools.tool("grpcurl"))).stdout
    reply, end = json.JSONDecoder().raw_decode(output)
    assert reply["outputs"]["x"]["values"] == pytest.approx([2, 3])
    assert "message Solve {" in output[end:]


def test_cpp_examples_are_excerpts_of_programs():
    programs = [read(path) for path in ROOT.glob("client/examples/cpp/*.cc")]
    for block in blocks("docs/clients.md", "cpp"):
        assert any(textwrap.indent(block, "  ") in program for program in programs), block


def test_the_cpp_program_with_resident_tensors(shared_server):
    example = os.environ.get("LINALGD_TEST_EXAMPLE")
    if not example:
        tools.unavailable("needs the example, which scripts/test builds")
    output = tools.run(Path(example).with_name("resident"), shared_server.address).stdout
    assert output == "x: 2 3\nx: 2 3\nfactor: 2 0 1 2\nthe root of the determinant: 4\n"


def test_balancing_examples(shared_server):
    (source,) = blocks("docs/deployment.md", "python")
    names = {"linalgd": linalgd}
    exec(source.replace(f"{HEADLESS}:50051", shared_server.address), names)
    with names["client"] as client:
        assert client.status().serving

    (config,) = blocks("docs/deployment.md", "json")
    with grpc.insecure_channel(shared_server.address, [("grpc.service_config", config)]) as channel:
        assert LinearAlgebraServiceStub(channel).GetStatus(GetStatusRequest(), timeout=60).serving


def test_helm_examples_render():
    for page in ("docs/deployment.md", "docs/security.md"):
        for _, _, *words in commands(page, "helm"):
            words = [word for word in words if word not in ("--create-namespace", "--reuse-values")]
            tools.run(tools.tool("helm"), "template", *words, cwd=ROOT)


def test_operators_examples(tmp_path, monkeypatch):
    authority = pki.Authority(tmp_path, "trusted", f"DNS:localhost,IP:127.0.0.1,DNS:{HEADLESS}")
    folder = tmp_path / "operator"
    folder.mkdir()
    (folder / "ca.crt").write_bytes(authority.cert.read_bytes())
    (folder / "operators").write_text(secured.ADMIN_TOKEN)
    monkeypatch.chdir(folder)

    with (
        LocalServer(devices="cpu") as plain,
        secured.SecuredServer(tmp_path / "secrets", authority, "tls+tokens+admin") as locked,
    ):
        (source,) = blocks("docs/security.md", "python")
        names = {"linalgd": linalgd, "address": locked.address, "token": secured.TOKEN}
        exec(source, names)
        with names["client"] as client:
            assert client.status().serving

        for page in ("docs/runbook.md", "docs/security.md"):
            for program, *words in commands(page, "linalgctl"):
                address = (locked if "--tls-ca" in words else plain).address
                ours = {"ADDRESS": address, "UUID": "cpu", "cuda:0": "cpu"}
                words = [ours.get(word, word) for word in words]
                env = clean_environment({"LINALGD_SERVER": address})
                tools.run(bin_dir() / program, *words, env=env)


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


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
