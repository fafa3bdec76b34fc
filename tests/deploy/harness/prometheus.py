"""A real Prometheus on loopback, with the configuration and rules that Compose gives it."""

import contextlib
import json
import math
import urllib.parse

import yaml

from deploy.harness import chart
from deploy.harness.tools import background, direct_opener, free_ports, tool
from support.server import wait_until


class Prometheus:
    def __init__(self, port, targets):
        self._targets = targets
        self._url = f"http://127.0.0.1:{port}/api/v1"
        self._moment = {}

    def get(self, path, **parameters):
        url = f"{self._url}/{path}?{urllib.parse.urlencode(parameters)}"
        with direct_opener().open(url, timeout=30) as reply:
            return json.load(reply)["data"]

    def query(self, expression):
        """(labels, value) of each series that has a number now. NaN draws nothing."""
        results = self.get("query", query=expression, **self._moment)["result"]
        pairs = [(each["metric"], float(each["value"][1])) for each in results]
        return [(labels, value) for labels, value in pairs if math.isfinite(value)]

    def stop_the_clock(self):
        """Queries then see the last good scrape. On a busy machine a later one may time out."""

        def found():
            for _, seconds in self.query("max(timestamp(up)) and min(up) == 1"):
                self._moment = {"time": seconds}
            return self._moment

        wait_until(found, "a good scrape", timeout=60)

    def firing(self):
        """The labels of the firing alerts, in lists by name."""
        found = {}
        for alert in self.get("alerts")["alerts"]:
            if alert["state"] == "firing":
                found.setdefault(alert["labels"]["alertname"], []).append(alert["labels"])
        return found

    def wait_for_scrapes(self, count):
        """Waits for so many more scrapes of each target that succeed."""

        def scrapes():
            sums = {each["instance"]: n for each, n in self.query("sum_over_time(up[1h])")}
            return [sums.get(target, 0) for target in self._targets]

        before = scrapes()
        wait_until(
            lambda: all(now - then >= count for now, then in zip(scrapes(), before, strict=True)),
            "Prometheus to scrape",
            timeout=60,
        )


@contextlib.contextmanager
def prometheus(folder, targets, labels):
    config = yaml.safe_load((chart.COMPOSE / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    (job,) = config["scrape_configs"]
    job["static_configs"] = [{"targets": targets, "labels": labels}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    (folder / chart.ALERTS.name).symlink_to(chart.ALERTS)

    (port,) = free_ports(1)
    command = [
        tool("prometheus"),
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with background(folder / "log", *command, env={}) as process:
        server = Prometheus(port, targets)

        def ready():
            assert process.poll() is None, "Prometheus exited"
            with contextlib.suppress(OSError):
                return server.get("rules")

        wait_until(ready, "Prometheus", timeout=60)
        yield server
