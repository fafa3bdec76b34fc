"""The alert rules, on made-up series, and their tie to the runbook."""

import re
from pathlib import Path

import yaml

from deploy.harness import chart
from deploy.harness.tools import run, tool
from support.environment import ROOT

CASES = Path(__file__).with_name("alerts_test.yml")


def test_promtool_passes_the_cases():
    assert "SUCCESS" in run(tool("promtool"), "test", "rules", CASES).stdout


def test_every_alert_has_a_case_in_which_it_fires():
    groups = yaml.safe_load(CASES.read_text())["tests"]
    cases = [case for group in groups for case in group["alert_rule_test"]]
    assert {case["alertname"] for case in cases if "exp_alerts" in case} == set(chart.alert_rules())


def test_every_alert_links_to_its_own_section_of_the_runbook():
    rules = chart.alert_rules()
    runbook = (ROOT / "docs/runbook.md").read_text()
    sections = re.findall(r"^### (Linalgd\w+)\n+[^#\n]", runbook, flags=re.MULTILINE)
    assert sorted(sections) == sorted(rules)
    for name, rule in rules.items():
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"
