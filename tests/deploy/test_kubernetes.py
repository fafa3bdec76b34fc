"""The chart against a real API server, in namespaces that enforce the restricted level."""

import json

import pytest

from deploy.harness import chart
from deploy.harness.kubernetes import api_server

pytestmark = pytest.mark.alone


@pytest.fixture(scope="module")
def api(tmp_path_factory, authority):
    with api_server(tmp_path_factory.mktemp("kubernetes"), authority) as server:
        runtime_class = {"metadata": {"name": "nvidia"}, "handler": "nvidia"}
        status, text = server.create("/apis/node.k8s.io/v1/runtimeclasses", runtime_class)
        assert status == 201, text
        yield server


def install(api, namespace, values):
    """Installs the chart in a new restricted namespace, and returns what helm printed."""
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    body = {"metadata": {"name": namespace, "labels": labels}}
    status, text = api.create("/api/v1/namespaces", body)
    assert status == 201, text
    return release(api, "install", namespace, values)


def release(api, verb, namespace, values):
    arguments = (verb, "linalgd", chart.CHART, "--namespace", namespace)
    return chart.helm(*arguments, values=values, kubeconfig=api.kubeconfig).stdout


def deployment(api, namespace):
    return api.get(f"/apis/apps/v1/namespaces/{namespace}/deployments/linalgd")


def pod(api, namespace):
    """The pod that a ReplicaSet would ask for. Pod Security is enforced only on pods."""
    template = deployment(api, namespace)["spec"]["template"]
    template["metadata"]["generateName"] = "linalgd-"
    return {"apiVersion": "v1", "kind": "Pod", **template}


@pytest.mark.parametrize(
    ("namespace", "values", "gpus"),
    [
        ("defaults", {}, {"nvidia.com/gpu": "1"}),
        ("cpu", chart.CPU, {}),
        ("options", chart.BUILT_IN_OPTIONS, {"nvidia.com/mig-1g.10gb": "2"}),
    ],
)
def test_the_pod_is_admitted(api, namespace, values, gpus):
    notes = install(api, namespace, values)
    assert f"dns:///linalgd-headless.{namespace}.svc:50051" in notes
    assert ("anyone who can reach the pods" in notes) == ("auth" not in values)

    status, text = api.create(f"/api/v1/namespaces/{namespace}/pods", pod(api, namespace))
    assert status == 201, text
    admitted = json.loads(text)["spec"]
    requests = admitted["containers"][0]["resources"]["requests"]
    assert {name: count for name, count in requests.items() if "/" in name} == gpus
    assert not any("kube-api-access" in volume["name"] for volume in admitted["volumes"])


@pytest.fixture(scope="module")
def strict_namespace(api):
    install(api, "strict", {})
    return "strict"


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"runAsUser": 0}, "runAsUser=0"),
        ({"allowPrivilegeEscalation": True}, "allowPrivilegeEscalation"),
        ({"capabilities": {"drop": ["ALL"], "add": ["IPC_LOCK"]}}, "IPC_LOCK"),
        ({"seccompProfile": {"type": "Unconfined"}}, "seccompProfile"),
    ],
)
def test_a_pod_that_breaks_the_level_is_refused(api, strict_namespace, change, complaint):
    broken = pod(api, strict_namespace)
    broken["spec"]["containers"][0]["securityContext"].update(change)
    status, text = api.create(f"/api/v1/namespaces/{strict_namespace}/pods", broken)
    assert status == 403, text
    assert "violates PodSecurity" in text
    assert complaint in text


def test_the_notes_count_tenants_as_a_check_of_callers(api):
    notes = install(api, "tenants", {"tenants": {"secretName": "teams"}})
    assert "The Secret teams names the tenants" in notes
    assert "anyone who can reach the pods" not in notes
    assert "tokens cross the network in the clear" in notes
    assert "nobody can drain" in notes


def test_an_upgrade_can_turn_options_on(api):
    install(api, "upgrade", {})
    release(api, "upgrade", "upgrade", {**chart.BUILT_IN_OPTIONS, "replicas": 3})
    spec = deployment(api, "upgrade")["spec"]
    assert spec["replicas"] == 3
    assert "--tls-cert" in chart.flags(spec["template"]["spec"])
    policy = api.get("/apis/networking.k8s.io/v1/namespaces/upgrade/networkpolicies/linalgd")
    assert policy["spec"]["podSelector"] == spec["selector"]
