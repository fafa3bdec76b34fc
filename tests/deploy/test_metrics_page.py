"""The docs describe the metrics that the server has, and no others."""

import re

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.environment import ROOT
from support.tenants import TenantServer

PAGE = (ROOT / "docs/metrics.md").read_text()
TENANT = "research"
LIMITS = {"max_calls": 8, "host_memory": "64MiB", "device_memory": "64MiB", "max_handles": 8}
DEVICE_LABELS = {"device", "worker", "uuid"}
OPEN_LABELS = {"op", "code", "le", "version", "model", "driver", "libraries", *DEVICE_LABELS}


@pytest.fixture(scope="module")
def families():
    with TenantServer({TENANT: LIMITS}) as server:
        server.client(TENANT).inv(np.eye(2))
        text = server.metrics_text()
    return [f for f in text_string_to_metric_families(text) if f.name.startswith("linalgd_")]


def test_the_page_has_each_metric_with_its_type_and_labels(families):
    def labels(family):
        return {label for sample in family.samples for label in sample.labels} - {"le"}

    documented = {}
    for section in PAGE.split("\n## "):
        common = DEVICE_LABELS if section.startswith("Devices") else set()
        for name, kind, own in re.findall(r"^\| `(linalgd_\w+)` \| (\w+) \|(.*?)\|", section, re.M):
            tenant = ["tenant"] if name.startswith("linalgd_tenant_") else []
            labelled = {*re.findall(r"\w+", own), *common, *tenant}
            documented[name.removesuffix("_total")] = kind, labelled
    assert documented == {family.name: (family.type, labels(family)) for family in families}


def test_every_value_of_a_label_is_explained(families):
    explained = set(re.findall(r"`(\w+)`", PAGE + (ROOT / "docs/runbook.md").read_text()))
    values = {
        value
        for family in families
        for sample in family.samples
        for label, value in sample.labels.items()
        if label not in OPEN_LABELS
    }
    assert values
    assert values - explained - {TENANT} == set()
