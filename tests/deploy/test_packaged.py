"""The packaged server, run as a pod or a container would run it, but on loopback."""

import json
import os
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from deploy.harness import chart
from deploy.harness.containers import compose_services, image_command, image_settings
from deploy.harness.pod import PROBES, Pod, started
from deploy.harness.rpc import NOT_SERVING, SERVING, Caller
from deploy.harness.secured import TENANT_TOKEN, TOKEN, bearer
from deploy.harness.tools import free_ports, run, tool
from support.environment import ROOT, bin_dir
from support.server import wait_until

pytestmark = pytest.mark.alone


@pytest.fixture(scope="module")
def root():
    """A folder that any user may read, with the package in it."""
    tool("patchelf")
    with tempfile.TemporaryDirectory(prefix="linalgd-package-") as name:
        folder = Path(name)
        env = {**os.environ, "LINALGD_BIN_DIR": str(bin_dir())}
        run(ROOT / "scripts/package", "--runtime", folder / "staged", env=env)
        (folder / "staged").rename(folder / "linalgd")
        run("chmod", "-R", "go+rX", folder)
        yield folder


def contained(root, context, env):
    """Options for a process that inherits nothing. Only root can become the pod's own user."""
    options = {"cwd": "/", "env": {"PATH": str(root / "linalgd/bin"), **env}}
    if os.geteuid() == 0:
        # Popen's `user` would fork, and grpcio's fork handlers can abort in the child.
        options["launcher"] = (
            tool("setpriv"),
            f"--reuid={context['runAsUser']}",
            f"--regid={context['runAsGroup']}",
            f"--groups={context['fsGroup']}",
        )
    return options


def launch_of(root, pod):
    """The pod's command, and the options that run it from the package."""
    command = [*image_command("ENTRYPOINT"), *pod.arguments]
    return command, contained(root, pod.context, image_settings() | pod.env)


@pytest.mark.parametrize("secured", [False, True], ids=["plain", "secured"])
def test_the_charts_pod_answers_its_probes(root, tmp_path, authority, secured):
    # The delay is long, so that the test can look at the drain. A second signal ends it.
    server = {**chart.CPU["server"], "drainDelaySeconds": 600}
    pod = Pod(
        root, {**chart.CPU, **(chart.SECURED if secured else {}), "server": server}, authority
    )
    caller = Caller(authority.cert, authority.client, bearer(TOKEN)) if secured else Caller()
    log = tmp_path / "log"
    command, options = launch_of(root, pod)

    with started(log, command, options, lambda: pod.probe(PROBES[0]) == SERVING) as process:
        assert [pod.probe(name) for name in PROBES] == [SERVING] * 3
        assert caller.is_served(pod.address)
        assert Caller(ca=caller.ca).is_served(pod.address) is not secured
        assert replace(caller, authorization=bearer(TENANT_TOKEN)).is_served(pod.address)

        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        assert len(family) > 1
        assert not any(0 in member.uids() for member in family)

        # As `kubectl exec POD -- linalgctl ...`, which finds the server by the pod's variables.
        if not secured:
            assert "SERVING" in run("linalgctl", "status", **options).stdout

        process.terminate()
        wait_until(lambda: pod.probe("readinessProbe") == NOT_SERVING, "readiness to fail")
        assert pod.probe("livenessProbe") == SERVING
        assert caller.is_served(pod.address)
        process.terminate()
        assert process.wait(60) == 0

    levels = {json.loads(line)["level"] for line in log.read_text().splitlines()}
    assert levels == {"info"}, log.read_text()


def test_a_gpu_pod_without_a_gpu_exits(root, authority):
    command, options = launch_of(root, Pod(root, {}, authority))
    result = run(*command, **options, check=False)
    assert result.returncode == 1
    assert "--devices asks for a GPU" in json.loads(result.stderr)["why"]


def test_the_compose_container_passes_the_images_health_check(root, tmp_path):
    """Every address of the image is moved to a free port on loopback."""
    env = image_settings() | compose_services(tmp_path, "compose.yaml")["linalgd"]["environment"]
    addresses = [value for name, value in env.items() if name.endswith("LISTEN")]
    moved = dict(zip(addresses, (f"127.0.0.1:{port}" for port in free_ports(3)), strict=True))
    env = {name: moved.get(value, value) for name, value in env.items()}
    options = contained(root, chart.pod_spec(chart.render())["securityContext"], env)
    check = image_command("HEALTHCHECK")
    address = check.index("--server") + 1
    check[address] = moved[check[address]]

    def healthy():
        return run(*check, **options, check=False).returncode == 0

    assert not healthy()
    with started(tmp_path / "log", image_command("ENTRYPOINT"), options, healthy):
        assert Caller().is_served(env["LINALGD_LISTEN"])
        fault = ("linalgctl", "--server", env["LINALGD_LISTEN"], "fault", "crash")
        assert "FAULT_INJECTION_DISABLED" in run(*fault, **options, check=False).stderr


def test_the_package_has_every_library_that_the_toolchain_gave_it(root):
    for program in (root / "linalgd/bin").iterdir():
        libraries = run(tool("ldd"), program, cwd="/", env={}).stdout
        # CUDA's own are the image's, or the machine's.
        missing = [line for line in libraries.splitlines() if "not found" in line]
        assert all(line.split()[0].startswith(("libcu", "libnv")) for line in missing), libraries
        assert str(ROOT) not in libraries
        assert f"{root}/linalgd/" in libraries


def test_the_package_has_a_licence_for_each_library_that_is_not_ours(root):
    licenses = root / "linalgd/licenses"
    index = (licenses / "INDEX.txt").read_text()
    libraries = {path.name for path in (root / "linalgd/lib").iterdir()} - {"liblinalgd_cuda.so"}
    assert set(re.findall(r"^  lib/(.*)", index, flags=re.MULTILINE)) == libraries
    for package in re.findall(r"^(\S+) \S+: ", index, flags=re.MULTILINE):
        assert any(path.is_file() for path in (licenses / package).iterdir()), package
    assert "Apache License" in (licenses / "libgrpc/LICENSE").read_text()
    assert "CLI11" in (licenses / "cli11/LICENSE").read_text()
    assert "GNU GENERAL PUBLIC LICENSE" in (licenses / "libstdcxx/COPYING3").read_text()
    if (root / "linalgd/bin/linalgd-cuda-worker").exists() and (ROOT / ".deps/nvcc").exists():
        assert "NVIDIA" in (licenses / "cuda/License.txt").read_text()


def test_a_library_of_unknown_origin_is_not_packaged(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libstray.so.1").touch()
    script = (sys.executable, ROOT / "scripts/licenses.py")
    result = run(*script, "false", ROOT / ".deps/env", tmp_path, check=False)
    assert result.returncode == 1
    assert "libstray.so.1 is from no package" in result.stderr
