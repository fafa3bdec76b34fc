"""Stands in for a kubelet."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from deploy.harness import chart
from deploy.harness.rpc import Caller
from deploy.harness.secured import secret_files
from deploy.harness.tools import background, free_ports
from support.server import wait_until

PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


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
        self.arguments = arguments
        env = {each["name"]: each.get("value", "127.0.0.1") for each in self._container["env"]}
        # The pod has been given no GPU.
        self.env = {**env, "CUDA_VISIBLE_DEVICES": ""}
        self.context = spec["securityContext"]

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
