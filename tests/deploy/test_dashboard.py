"""The dashboard's conventions. test_prometheus.py runs its queries."""

import itertools
import re

from deploy.harness import chart

FILTERS = 'namespace=~"$namespace", job=~"$job", instance=~"$instance"'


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
