"""A real Prometheus scrapes servers under load and faults, and runs every query that we ship."""

import os
import re
import signal

import numpy as np
import pytest

import linalgd
from deploy.harness import chart
from deploy.harness.prometheus import prometheus
from faults.programs import UUIDS, WorkerFolder
from faults.rig import Rig, refusal
from linalgd.v1 import compute_pb2
from support import raw
from support.load import Load
from support.server import wait_until
from support.tenants import REFUSED, TenantServer, assert_served

pytestmark = pytest.mark.alone

BAD_GPU = UUIDS[1]
TENANTS = {
    "research": {"max_calls": 8, "host_memory": "64MiB", "resident_memory": "16MiB"},
    "web": {"max_handles": 1},
}
# What Grafana puts in their place, with "All" chosen.
VARIABLES = {
    "$__rate_interval": "5m",
    "$__range": "1h",
    **{
        f"${variable['name']}": variable["allValue"]
        for variable in chart.dashboard()["templating"]["list"]
        if "allValue" in variable
    },
}
PANEL_QUERIES = {
    f"{panel['title']} {target['refId']}": target["expr"]
    for panel in chart.panels()
    for target in panel["targets"]
}


def expand(query, **chosen):
    values = {**VARIABLES, **{f"${name}": value for name, value in chosen.items()}}
    return re.sub(r"\$\w+", lambda variable: values[variable[0]], query)


def cause_trouble(server, folder):
    with pytest.raises(linalgd.LinAlgError):
        server.client.inv(np.zeros((2, 2)))
    assert refusal(server.stub.Compute, compute_pb2.ComputeRequest()).code == "INVALID_ARGUMENT"
    assert server.inject("crash", once=True).attempts == 2
    assert server.inject("corrupt", once=True).attempts == 1
    # This one brings down two workers, and then the rescue process.
    assert refusal(server.inject, "crash", once=False).code == "INTERNAL"

    victim = server.settle()[1]
    folder.add_gpus(broken={BAD_GPU: "it has fallen off the bus"})
    for pid in (victim.standby_pid, victim.pid):
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: server.workers()[1].state == "quarantined", "the quarantine")


def use_tenants(server):
    research, web = server.caller("research"), server.caller("web")
    for caller in (research, web):
        assert_served(caller)
    raw.upload(research, np.ones((1024, 1024)))
    raw.upload(web, np.eye(2))
    assert refusal(raw.upload, web, np.eye(2)).reason == "TOO_MANY_HANDLES"
    server.rewrite("tenants: [", until=REFUSED)


@pytest.fixture(scope="module")
def shared():
    with TenantServer(TENANTS, "--no-standby") as server:
        yield server


@pytest.fixture(scope="module")
def scraped(tmp_path_factory, shared):
    """Prometheus, after it has watched tenants use `shared`, and a server with two stand-in GPUs
    lose one for good."""
    folder = WorkerFolder(tmp_path_factory.mktemp("workers"))
    folder.add_gpus()
    labels = {"namespace": "compute", "node": "gpu-node"}
    with (
        Rig(folder.flag, "--cpu-threads=1", "--verify=all", devices="cuda") as server,
        prometheus(
            tmp_path_factory.mktemp("prometheus"),
            [server.metrics_address, shared.metrics_address],
            labels,
        ) as scraper,
    ):
        server.settle()
        scraper.wait_for_scrapes(3)
        assert scraper.firing() == {}
        with Load(server.address, callers=2, pause=0.02) as load:
            load.wait_for_answers()
            scraper.wait_for_scrapes(2)
            cause_trouble(server, folder)
            use_tenants(shared)
            load.wait_for_answers()
        load.assert_all_right()
        scraper.wait_for_scrapes(2)
        scraper.stop_the_clock()
        yield scraper


@pytest.mark.parametrize("name", PANEL_QUERIES)
def test_every_query_of_the_dashboard_returns_data(scraped, name):
    series = scraped.query(expand(PANEL_QUERIES[name]))
    assert series, PANEL_QUERIES[name]


def test_every_legend_names_labels_that_its_series_have(scraped):
    for panel in chart.panels():
        for target in panel["targets"]:
            named = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
            for labels, _ in scraped.query(expand(target["expr"])):
                assert named <= set(labels), panel["title"]


def test_every_variable_of_the_dashboard_has_values(scraped):
    variables = [v for v in chart.dashboard()["templating"]["list"] if v["type"] == "query"]
    assert variables
    for variable in variables:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert scraped.get(f"label/{label}/values", **{"match[]": expand(selector)}), label


def test_the_dashboard_names_the_failing_gpu_and_its_node(scraped):
    rows = [labels for labels, _ in scraped.query(expand(PANEL_QUERIES["Failing devices A"]))]
    failed = [(row["node"], row["uuid"]) for row in rows if row["error"] == "start_failed"]
    assert failed == [("gpu-node", BAD_GPU)]
    (instance,) = {row["instance"] for row in rows}
    for panel in ("Ready workers A", "Quarantined A"):
        assert scraped.query(expand(PANEL_QUERIES[panel], instance=instance)) == [({}, 1)]


def test_the_dashboard_tells_tenants_apart(scraped, shared):
    def by_tenant(panel):
        series = scraped.query(expand(PANEL_QUERIES[panel], instance=shared.metrics_address))
        return {labels["tenant"]: value for labels, value in series}

    for panel in ("Calls", "Device share", "Wait", "Memory"):
        assert set(by_tenant(f"{panel} by tenant A")) == set(TENANTS), panel
    assert sum(by_tenant("Device share by tenant A").values()) == pytest.approx(1)
    assert set(by_tenant("Refusals by tenant A")) == {"web"}
    # It keeps 8 MiB, and has no call.
    for target, share in zip("ABC", (8 / 64, 8 / 16, 0), strict=True):
        used = by_tenant(f"Tenants against their limits {target}")
        assert used == {"research": pytest.approx(share, rel=0.15)}


def test_the_alert_of_a_refused_tenants_file_picks_that_server_alone(scraped, shared):
    series = scraped.query(chart.alert_rules()["LinalgdTenantsFileRefused"]["expr"])
    assert [labels["instance"] for labels, _ in series] == [shared.metrics_address]


def test_the_fault_quarantine_and_rescue_alerts_fire(scraped):
    expected = {"LinalgdDeviceFault", "LinalgdDeviceQuarantined", "LinalgdCpuRescue"}
    wait_until(lambda: expected <= set(scraped.firing()), "the alerts")
    alerts = scraped.firing()
    alerts.pop("LinalgdTenantsFileRefused", None)  # It fires if the tests take two minutes.
    assert set(alerts) == expected
    assert [labels["uuid"] for labels in alerts["LinalgdDeviceQuarantined"]] == [BAD_GPU]
    assert {"crash", "killed"} <= {labels["error"] for labels in alerts["LinalgdDeviceFault"]}


@pytest.mark.parametrize("name", chart.alert_rules())
def test_an_alert_selects_only_series_and_values_that_exist(scraped, name):
    selectors = re.findall(r"(\w+){(.*?)}", chart.alert_rules()[name]["expr"])
    assert selectors
    for metric, matchers in selectors:
        for label, values in re.findall(r'(\w+)[=!~]+"(.*?)"', matchers):
            for value in values.split("|"):
                assert scraped.query(f'{metric}{{{label}="{value}"}}'), (metric, label, value)


def test_every_rule_evaluates(scraped):
    rules = [rule for group in scraped.get("rules")["groups"] for rule in group["rules"]]
    health = {rule["name"]: rule["health"] for rule in rules}
    assert health == dict.fromkeys(chart.alert_rules(), "ok")


def test_the_autoscalers_query_gives_one_number(scraped):
    (trigger,) = chart.render(chart.EVERYTHING)["ScaledObject", "linalgd"]["spec"]["triggers"]
    ((_, seconds),) = scraped.query(trigger["metadata"]["query"])
    assert seconds > 0
