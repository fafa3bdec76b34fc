"""What the Helm chart renders, and what it refuses to."""

import json

import pytest
import yaml

from deploy.harness import chart
from deploy.harness.tools import run, tool
from support.environment import ROOT


@pytest.fixture(scope="module")
def defaults():
    return chart.render()


@pytest.fixture(scope="module")
def everything():
    return chart.render(chart.EVERYTHING)


def selects(selector, labels):
    return bool(selector) and selector.items() <= labels.items()


@pytest.mark.parametrize("values", [{}, chart.CPU, chart.EVERYTHING], ids=["default", "cpu", "all"])
def test_helm_lint(values):
    assert "0 chart(s) failed" in chart.helm("lint", "--strict", chart.CHART, values=values).stdout


def test_the_default_image_is_this_version(defaults):
    version = (ROOT / "VERSION").read_text().strip()
    assert chart.pod_spec(defaults)["containers"][0]["image"] == f"linalgd:{version}"


def test_optional_objects_are_off_by_default(defaults, everything):
    always = {"Deployment", "Service", "ServiceAccount", "PodDisruptionBudget"}
    optional = {"ServiceMonitor", "PrometheusRule", "ConfigMap", "NetworkPolicy", "ScaledObject"}
    assert {kind for kind, _ in defaults} == always
    assert {kind for kind, _ in everything} == always | optional


def test_gpu_settings_reach_the_pod(everything):
    pod = chart.pod_spec(everything)
    assert chart.flags(pod)["--devices"] == "cuda"
    assert pod["containers"][0]["resources"]["limits"]["nvidia.com/mig-1g.10gb"] == 2
    assert pod["runtimeClassName"] == "nvidia"
    assert [toleration["key"] for toleration in pod["tolerations"]] == ["nvidia.com/gpu", "spot"]


def test_the_cpu_setting_asks_for_nothing_of_a_gpu():
    pod = chart.pod_spec(chart.render({"gpu": {"enabled": False, "runtimeClassName": "nvidia"}}))
    assert chart.flags(pod)["--devices"] == "cpu"
    assert "nvidia" not in json.dumps(pod)


@pytest.mark.parametrize(
    ("limit", "values", "budget"),
    [
        ("16Gi", {}, "7168MiB"),
        ("16Gi", {"gpu": {"standby": False}}, "7680MiB"),
        ("16Gi", {"gpu": {"count": 4}}, "4096MiB"),
        ("1500Mi", {"gpu": {"enabled": False}}, "750MiB"),
        ("2048Gi", {"hostMemory": {"percent": 75}}, "1571328MiB"),
    ],
)
def test_the_budget_follows_the_memory_limit(limit, values, budget):
    objects = chart.render({**values, "resources": {"limits": {"memory": limit}}})
    assert chart.flags(chart.pod_spec(objects))["--host-memory"] == budget


def test_the_grace_period_outlasts_the_drain():
    server = {"drainDelaySeconds": 10, "drainTimeoutSeconds": 600}
    pod = chart.pod_spec(chart.render({"server": server}))
    flags = chart.flags(pod)
    assert (flags["--drain-delay"], flags["--drain-timeout"]) == ("10s", "600s")
    assert pod["terminationGracePeriodSeconds"] > 610


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        ({}, ("standard", "0.01")),
        ({"verify": "off", "verifySample": 0}, ("off", "0")),
        ({"verify": "all", "verifySample": 1}, ("all", "1")),
        ({"verify": None, "verifySample": None}, (None, None)),
    ],
)
def test_the_settings_of_checks_reach_the_pod(server, expected):
    flags = chart.flags(chart.pod_spec(chart.render({"server": server})))
    assert (flags.get("--verify"), flags.get("--verify-sample")) == expected


@pytest.mark.parametrize(
    ("tenants", "key"),
    [({}, "tenants.yaml"), ({"key": "teams"}, "teams"), ({"key": None}, "tenants.yaml")],
)
def test_the_tenants_file_lies_in_a_folder_that_follows_its_secret(tenants, key):
    pod = chart.pod_spec(chart.render({"tenants": {"secretName": "ours", **tenants}}))
    (volume,) = [each for each in pod["volumes"] if "projected" in each]
    (source,) = volume["projected"]["sources"]
    (item,) = source["secret"]["items"]
    assert (source["secret"]["name"], item["key"]) == ("ours", key)
    (mount,) = [m for m in pod["containers"][0]["volumeMounts"] if m["name"] == volume["name"]]
    assert "subPath" not in mount
    assert chart.flags(pod)["--tenants-file"] == f"{mount['mountPath']}/{item['path']}"


@pytest.mark.parametrize("values", [{}, {"tenants": None}], ids=["default", "unset"])
def test_there_are_no_tenants_without_a_secret(values):
    assert "tenants" not in json.dumps(chart.pod_spec(chart.render(values)))


def test_an_ipv6_host_is_bracketed():
    flags = chart.flags(chart.pod_spec(chart.render({"server": {"listenHost": "[::]"}})))
    assert flags["--listen"] == "[::]:50051"
    assert flags["--advertise-address"] == "[$(POD_IP)]:50051"


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replicaCount": 3}, "replicaCount"),
        ({"tls": {"secret": "typo"}}, "secret"),
        ({"tenants": {"research": {"weight": 3}}}, "research"),
        ({"tenants": {"secretName": "ours", "key": ""}}, "key"),
        ({"gpu": {"count": 0}}, "count"),
        ({"server": {"maxConnectionAgeSeconds": 0}}, "maxConnectionAgeSeconds"),
        ({"server": {"verify": "some"}}, "verify"),
        ({"server": {"verify": False}}, "verify"),
        ({"server": {"verifySample": 1.5}}, "verifySample"),
        ({"server": {"verifySample": -0.1}}, "verifySample"),
        ({"resources": {"limits": {"memory": "16G"}}}, "memory"),
        ({"resources": {"limits": {"memory": None}}}, "memory"),
        ({"resources": {"limits": {"memory": "2Gi"}}}, "under 128 MiB for tensors"),
        ({"tls": {"clientCA": {"secretName": "ca"}}}, "needs tls.secretName"),
        ({"autoscaling": {"enabled": True}}, "needs autoscaling.prometheusAddress"),
    ],
)
def test_bad_values_are_refused(values, complaint):
    result = chart.helm("template", chart.CHART, values=values, check=False)
    assert result.returncode != 0
    assert complaint in result.stderr


def test_selectors_pick_this_release_and_no_other(everything):
    def pod_labels(objects, name):
        return objects["Deployment", name]["spec"]["template"]["metadata"]["labels"]

    ours = pod_labels(everything, "linalgd")
    theirs = pod_labels(chart.render(release="second"), "second-linalgd")
    for selector in [
        everything["Service", "linalgd"]["spec"]["selector"],
        everything["Service", "linalgd-headless"]["spec"]["selector"],
        everything["PodDisruptionBudget", "linalgd"]["spec"]["selector"]["matchLabels"],
        everything["NetworkPolicy", "linalgd"]["spec"]["podSelector"]["matchLabels"],
    ]:
        assert selects(selector, ours)
        assert not selects(selector, theirs)


def test_the_longest_release_name_gives_valid_names():
    names = [name for kind, name in chart.render(release="r" * 53) if kind == "Service"]
    assert len(names) == 2
    assert max(map(len, names)) <= 63


def test_each_pod_is_scraped_once_through_the_headless_service(everything):
    monitor = everything["ServiceMonitor", "linalgd"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    (service,) = [
        each["spec"]
        for (kind, _), each in everything.items()
        if kind == "Service"
        and selects(monitor["spec"]["selector"]["matchLabels"], each["metadata"]["labels"])
    ]
    assert service["clusterIP"] == "None"
    (endpoint,) = monitor["spec"]["endpoints"]
    (port,) = [port for port in service["ports"] if port["name"] == endpoint["port"]]
    pod = chart.pod_spec(everything)
    numbers = {each["name"]: each["containerPort"] for each in pod["containers"][0]["ports"]}
    assert chart.flags(pod)["--metrics-listen"].endswith(f":{numbers[port['targetPort']]}")


def test_an_empty_list_of_peers_admits_nobody():
    objects = chart.render({"networkPolicy": {"enabled": True, "scrapers": []}})
    (rule,) = objects["NetworkPolicy", "linalgd"]["spec"]["ingress"]
    assert rule == {"ports": [{"port": 50051}], "from": [{"podSelector": {}}]}


def test_the_autoscaler_owns_the_replica_count(defaults, everything):
    assert defaults["Deployment", "linalgd"]["spec"]["replicas"] == 2
    assert "replicas" not in everything["Deployment", "linalgd"]["spec"]


def test_the_dashboard_is_the_shared_file(everything):
    shipped = everything["ConfigMap", "linalgd"]["data"]["linalgd.json"]
    assert json.loads(shipped) == chart.dashboard()


def test_the_rules_are_the_shared_file_narrowed_to_the_release(tmp_path):
    options = {"runbookUrl": "https://docs.example/runbook", "disabled": ["LinalgdQueueSlow"]}
    values = {**chart.EVERYTHING, "prometheusRule": {"enabled": True, **options}}
    objects = chart.render(values, release="blue", namespace="team")
    rule_file = objects["PrometheusRule", "blue-linalgd"]["spec"]
    rules = chart.alert_rules(rule_file)
    assert set(rules) == set(chart.alert_rules()) - {"LinalgdQueueSlow"}

    (endpoint,) = objects["ServiceMonitor", "blue-linalgd"]["spec"]["endpoints"]
    (job,) = [each["replacement"] for each in endpoint["relabelings"] if "replacement" in each]
    for rule in rules.values():
        selectors = rule["expr"].count("{")
        assert rule["expr"].count(f'{{job="{job}", namespace="team"') == selectors > 0
        assert rule["annotations"]["runbook_url"].startswith("https://docs.example/runbook#")

    (tmp_path / "rules.yml").write_text(yaml.safe_dump(rule_file))
    run(tool("promtool"), "check", "rules", tmp_path / "rules.yml")
