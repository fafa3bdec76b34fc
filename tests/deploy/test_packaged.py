"""The packaged server, run as a pod or a container would run it, but on loopback."""

import contextlib
import json
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from deploy.harness import chart
from deploy.harness.containers import compose_services, image_command, image_settings
from deploy.harness.rpc import NOT_SERVING, SERVING, Caller
from deploy.harness.secured import TENANT_TOKEN, TOKEN, bearer, secret_files
from deploy.harness.tools import background, free_ports, run, tool
from support.environment import ROOT, bin_dir
from support.server import wait_until

pytestmark = pytest.mark.alone

PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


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


class Pod:
    """Does what a kubelet would with the chart's pod: mounts, expands variables and probes."""

    def __init__(self, root, values, authority):
        ports = dict(zip(("grpc", "health", "metrics"), free_ports(3), strict=True))
        server = {**values.get("server", {}), "listenHost": "127.0.0.1", "ports": ports}
        spec = chart.pod_spec(chart.render({**values, "server": server}))
        (self._container,) = spec["containers"]
        self.address = f"127.0.0.1:{ports['grpc']}"

        arguments = [each.replace("$(POD_IP)", "127.0.0.1") for each in self._container["args"]]
        for volume in spec["volumes"]:
            if "projected" in volume:
                target, folder = self._mount(root, spec, volume, secret_files(authority))
                arguments = [each.replace(target, str(folder)) for each in arguments]
        self.command = [*image_command("ENTRYPOINT"), *arguments]
        env = {each["name"]: each.get("value", "127.0.0.1") for each in self._container["env"]}
        # The pod has been given no GPU.
        env = {**image_settings(), **env, "CUDA_VISIBLE_DEVICES": ""}
        self.options = contained(root, spec["securityContext"], env)

    def _mount(self, root, spec, volume, files):
        folder = Path(tempfile.mkdtemp(dir=root))
        folder.chmod(0o755)
        for source in volume["projected"]["sources"]:
            for item in source["secret"]["items"]:
                file, content = folder / item["path"], files[item["path"]]
                file.write_text(content.read_text() if isinstance(content, Path) else content)
                file.chmod(volume["projected"]["defaultMode"])
                if os.geteuid() == 0:
                    shutil.chown(file, group=spec["securityContext"]["fsGroup"])
        (mount,) = [m for m in self._container["volumeMounts"] if m["name"] == volume["name"]]
        return mount["mountPath"], folder

    def probe(self, name):
        probe = self._container[name]["grpc"]
        return Caller().health(f"127.0.0.1:{probe['port']}", probe.get("service", ""))


@contextlib.contextmanager
def started(log, command, options, is_up):
    with background(log, *command, **options) as process:

        def up():
            assert process.poll() is None, log.read_text()
            return is_up()

        wait_until(up, "the server to start", timeout=60)
        yield process


@pytest.mark.parametrize("secured", [False, True], ids=["plain", "secured"])
def test_the_charts_pod_answers_its_probes(root, tmp_path, authority, secured):
    # The delay is long, so that the test can look at the drain. A second signal ends it.
    server = {**chart.CPU["server"], "drainDelaySeconds": 600}
    pod = Pod(
        root, {**chart.CPU, **(chart.SECURED if secured else {}), "server": server}, authority
    )
    caller = Caller(authority.cert, authority.client, bearer(TOKEN)) if secured else Caller()
    log = tmp_path / "log"

    with started(log, pod.command, pod.options, lambda: pod.probe(PROBES[0]) == SERVING) as process:
        assert [pod.probe(name) for name in PROBES] == [SERVING] * 3
        assert caller.is_served(pod.address)
        assert Caller(ca=caller.ca).is_served(pod.address) is not secured
        assert replace(caller, authorization=bearer(TENANT_TOKEN)).is_served(pod.address)

        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        assert len(family) > 1
        assert not any(0 in member.uids() for member in family)

        # As `kubectl exec POD -- linalgctl ...`, which finds the server by the pod's variables.
        if not secured:
            assert "SERVING" in run("linalgctl", "status", **pod.options).stdout

        process.terminate()
        wait_until(lambda: pod.probe("readinessProbe") == NOT_SERVING, "readiness to fail")
        assert pod.probe("livenessProbe") == SERVING
        assert caller.is_served(pod.address)
        process.terminate()
        assert process.wait(60) == 0

    levels = {json.loads(line)["level"] for line in log.read_text().splitlines()}
    assert levels == {"info"}, log.read_text()


def test_a_gpu_pod_without_a_gpu_exits(root, authority):
    pod = Pod(root, {}, authority)
    result = run(*pod.command, **pod.options, check=False)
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
