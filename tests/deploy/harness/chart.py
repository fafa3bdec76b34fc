"""Renders the Helm chart, and reads the files that it shares with Compose."""

import json
import os
import tempfile

import yaml

from deploy.harness.tools import run, tool
from support.environment import ROOT

CHART = ROOT / "deploy/helm/linalgd"
ALERTS = CHART / "files/alerts.yml"
DASHBOARD = CHART / "files/dashboard.json"
COMPOSE = ROOT / "deploy/compose"

CPU = yaml.safe_load((CHART / "values-cpu.yaml").read_text())
SECURED = {
    "tls": {"secretName": "server-tls", "clientCA": {"secretName": "client-ca"}},
    "auth": {"tokens": {"secretName": "callers"}, "adminTokens": {"secretName": "operators"}},
    "tenants": {"secretName": "tenants"},
}
# Options that need only Kubernetes' own kinds of object.
BUILT_IN_OPTIONS = {
    **SECURED,
    "gpu": {"count": 2, "resourceName": "nvidia.com/mig-1g.10gb", "runtimeClassName": "nvidia"},
    "networkPolicy": {"enabled": True},
    "dashboard": {"enabled": True, "annotations": {"grafana_folder": "GPU"}},
    "podLabels": {"team": "numerics"},
    "podAnnotations": {"note": "a test"},
    "nodeSelector": {"pool": "gpu"},
    "tolerations": [{"key": "spot", "operator": "Exists"}],
    "image": {"pullSecrets": [{"name": "registry"}]},
}
EVERYTHING = {
    **BUILT_IN_OPTIONS,
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {"enabled": True, "labels": {"release": "prometheus"}},
    "autoscaling": {"enabled": True, "prometheusAddress": "http://prometheus.monitoring:9090"},
}


def helm(*args, values=None, kubeconfig=os.devnull, check=True):
    """Runs helm apart from the user's own settings, so that it can reach no cluster of theirs."""
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home, "KUBECONFIG": str(kubeconfig)}
        if values is not None:
            path = os.path.join(home, "values.json")
            with open(path, "w") as file:
                json.dump(values, file)
            args = (*args, "--values", path)
        return run(tool("helm"), *args, env=env, check=check)


def render(values=None, release="linalgd", namespace="compute"):
    """The chart's objects, by (kind, name)."""
    text = helm("template", release, CHART, "--namespace", namespace, values=values or {}).stdout
    objects = filter(None, yaml.safe_load_all(text))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def pod_spec(objects):
    return objects["Deployment", "linalgd"]["spec"]["template"]["spec"]


def flags(pod):
    """The server's arguments, as a dictionary."""
    return dict(argument.partition("=")[::2] for argument in pod["containers"][0]["args"])


def alert_rules(rule_file=None):
    """The rules of a parsed rule file (by default, of alerts.yml), by name."""
    groups = (rule_file or yaml.safe_load(ALERTS.read_text()))["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


def dashboard():
    return json.loads(DASHBOARD.read_text())


def panels():
    """The dashboard's panels, less the headings of its rows."""
    return [panel for panel in dashboard()["panels"] if panel["type"] != "row"]
