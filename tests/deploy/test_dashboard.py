"""The dashboard's schema and conventions. test_prometheus.py runs its queries."""

import itertools
import re

import pytest

from deploy.harness import chart, grafana

FILTERS = 'namespace=~"$namespace", job=~"$job", instance=~"$instance"'


def test_the_dashboard_follows_grafanas_schema():
    assert grafana.violations(chart.dashboard()) == []


@pytest.mark.parametrize(
    ("kind", "path", "value", "complaint"),
    [
        ("stat", ["type"], "stats", "unknown type 'stats'"),
        ("stat", ["gridPos", "w"], "4", "w cannot be '4'"),
        ("stat", ["options", "colourMode"], "value", "colourMode is not in the schema"),
        ("stat", ["fieldConfig", "defaults", "thresholds", "mode"], "abs", "cannot be 'abs'"),
        ("timeseries", ["options", "tooltip", "sort"], "down", "sort cannot be 'down'"),
        ("timeseries", ["targets", 0, "legend"], "x", "legend is not in the schema"),
        ("timeseries", ["datasource", "type"], "prom", "unknown data source"),
        ("table", ["transformations", 0, "option"], {}, "option is not in the schema"),
        ("row", ["collapsed"], "no", "collapsed cannot be 'no'"),
    ],
)
def test_a_mistake_in_a_panel_is_found(kind, path, value, complaint):
    dashboard = chart.dashboard()
    place = next(panel for panel in dashboard["panels"] if panel["type"] == kind)
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    assert complaint in "\n".join(grafana.violations(dashboard))


def test_failures_come_first():
    rows = [panel for panel in chart.dashboard()["panels"] if panel["type"] == "row"]
    titles = [row["title"] for row in sorted(rows, key=lambda row: row["gridPos"]["y"])]
    assert titles[:6] == [
        "Failures",
        "Recoveries",
        "Latency",
        "Throughput",
        "Saturation",
        "Tenants",
    ]


def test_every_panel_explains_itself_and_follows_the_data_source():
    for panel in chart.panels():
        assert panel["description"], panel["title"]
        assert panel["fieldConfig"]["defaults"]["unit"], panel["title"]
        assert panel["datasource"]["uid"] == "${datasource}", panel["title"]
        assert panel["targets"], panel["title"]


def test_every_query_follows_the_variables_and_the_time_range():
    for panel in chart.panels():
        for query in (target["expr"] for target in panel["targets"]):
            assert query.count(FILTERS) == query.count("linalgd_") > 0, query
            assert set(re.findall(r"\[(.*?)\]", query)) <= {"$__rate_interval", "$__range"}, query


def test_panels_have_their_own_ids_and_places():
    panels = chart.dashboard()["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    taken = set()
    for panel in panels:
        x, y, width, height = (panel["gridPos"][key] for key in "xywh")
        cells = set(itertools.product(range(x, x + width), range(y, y + height)))
        assert x + width <= 24, panel["title"]
        assert taken.isdisjoint(cells), panel["title"]
        taken |= cells
