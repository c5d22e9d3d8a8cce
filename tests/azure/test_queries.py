"""The workbook's and the alerts' queries, as Terraform deploys them, against what the code really exports."""

import json
import re

import pytest

from tests.azure.ingestion import ingesting
from tests.reviews import body_of
from tools import kusto
from tools.prepare import ROOT
from zonefix_cli import sending
from zonefix_cluster.report.counts import ReportCounts, ZoneCounts
from zonefix_core.policy import Endpoint
from zonefix_core.samples import pod, split_terms, volume
from zonefix_function.handlers import SHIFT, Webhook
from zonefix_function.settings import CONNECTION_STRING

EVENTS, DECISIONS = (
    'customEvents | where name == "zonefix.decision"',
    'customMetrics | where name == "zonefix.decisions"',
)
ZONES = 'customEvents | where name == "zonefix.report" | mv-expand entry = parse_json(tostring(customDimensions.zones))'
VERIFY = 'customEvents | where name == "zonefix.verify"'
QUERY_ALERTS = "azurerm_monitor_scheduled_query_rules_alert_v2.this"
WRONG = {
    "requests | where toint(resultCode) >= 500": "'resultCode'",
    f"{ZONES} | project entry.degraded": "entry degraded",
    f"{ZONES} | project entry.rule": "entry rule",
    f"{VERIFY} | project customDimensions.zones": "dimension zones",
    f'{VERIFY} and tostring(customDimensions.result) != "passed"': "result = passed",
    "customEvents | wher name": "Query operator expected.",
    "customEvents | project nmae": "'nmae'",
    'customEvents | where name == "zonefix.decisions"': "name = zonefix.decisions",
    'customMetrics | where name in ("zonefix.starts", "zonefix.stops")': "name = zonefix.stops",
    'requests | where name == "admit"': "name = admit",
    f"{EVENTS} | project customDimensions.rules": "dimension rules",
    f'{DECISIONS} | project customDimensions["namespace"]': "dimension namespace",
    f'{EVENTS} and tostring(customDimensions.dry_run) == "True"': "dry_run = True",
    f'{EVENTS} and tostring(customDimensions.outcome) !in ("patched", "fixed")': "outcome = fixed",
}


@pytest.fixture(scope="module")
def exported():
    """Rows for every outcome. The host adds a request for each call, named after the function."""
    with ingesting() as ingestion, pytest.MonkeyPatch.context() as patch:
        patch.setenv(CONNECTION_STRING, ingestion.settings[CONNECTION_STRING])
        sending.send_verify("prod", "ok")
        zones = [ZoneCounts("eastus2-1", {"down": 1}, 1, False)]
        counts = ReportCounts(zones, {("pv-zone-terms", "error"): 1}, {"unknown": 1}, True)
        sending.send_report("prod", counts)
        sending.send_report("prod", counts._replace(is_complete=False))
        for settings in ({}, {"DRY_RUN": "true"}):
            webhook = Webhook({**ingestion.settings, **settings, "ZONEFIX_RULES": "pod-node-name=deny"})
            webhook.review(Endpoint.MUTATE, "", body_of(volume(split_terms())))
            webhook.review(Endpoint.VALIDATE, "", body_of(pod(nodeName="a")))
            for side in ("away", "tied"):
                webhook.shift("eastus2-1", side, "", body_of(pod()))
            webhook.telemetry.close()
        return ingestion.rows() + [{"table": "requests", "name": name, "dimensions": {}} for name in (*Endpoint, SHIFT)]


@pytest.fixture(scope="module")
def workbook(deployed):
    return json.loads(deployed["azurerm_application_insights_workbook.this"]["data_json"])


@pytest.fixture(scope="module")
def queries(deployed, workbook):
    panels = [item["content"]["query"] for item in workbook["items"] if "query" in item["content"]]
    alerts = [values["criteria"][0]["query"] for address, values in deployed.items() if "query_rules" in address]
    assert sorted(panels + alerts) == sorted(path.read_text() for path in (ROOT / "infra/queries").iterdir())
    # The workbook fills this in. Nothing would in an alert.
    return [query.replace("{TimeRange:grain}", "5m") for query in panels] + alerts


def mistakes(analysis, exported):
    names = {value for column, value in analysis.compared if column == "name"}
    rows = [row for row in exported if row["table"] in analysis.tables and row["name"] in names]
    seen = {pair for row in rows for pair in row["dimensions"].items()} | {("name", row["name"]) for row in rows}
    dimensions = {key for row in rows for key in row["dimensions"]}
    lists = [value for key, value in seen if key in analysis.dimensions and value.startswith("[")]
    entry_keys = {key for each in lists for entry in json.loads(each) for key in entry}
    return [
        *analysis.problems,
        *(f"entry {key}" for key in analysis.entry_keys if key not in entry_keys),
        *(f"dimension {key}" for key in analysis.dimensions if key not in dimensions),
        *(f"{key} = {value}" for key, value in analysis.compared if (key, value) not in seen),
    ]


def test_every_query_parses_and_names_only_what_is_exported(queries, exported):
    for query, analysis in zip(queries, kusto.analyse(queries), strict=True):
        assert mistakes(analysis, exported) == [], query
        if any(value.startswith("zonefix.decision") for _, value in analysis.compared):
            assert ["server_dry_run", "false"] in analysis.compared, f"verify would inflate {query}"


def test_no_chart_draws_an_incomplete_report_as_zero():
    charts = [(ROOT / f"infra/queries/{name}.kql").read_text() for name in ("zones-down", "zones-at-risk", "findings")]
    assert all(["complete", "false"] in analysis.compared for analysis in kusto.analyse(charts))


def test_every_panel_is_on_a_page_that_has_a_tab(workbook):
    (tabs,) = (item["content"]["links"] for item in workbook["items"] if "links" in item["content"])
    shown = [item["conditionalVisibility"] for item in workbook["items"] if "query" in item["content"]]
    pages = {(each["parameterName"], each["value"]) for each in shown}
    assert (
        pages
        == {(tab["cellValue"], tab["subTarget"]) for tab in tabs}
        == {("Page", "webhook"), ("Page", "zone-health")}
    )


@pytest.mark.parametrize(
    ("name", "split_by"),
    [
        *((name, ["Cluster"]) for name in ("verify-failed", "verify-silent", "report-silent", "objective-missed")),
        *((name, ["Cluster", "Zone"]) for name in ("zone-down", "zone-in-doubt")),
    ],
)
def test_an_alert_on_what_clusters_send_fires_for_each_and_looks_back_as_far_as_it_can(deployed, name, split_by):
    alert = deployed[f'{QUERY_ALERTS}["{name}"]']
    (criteria,) = alert["criteria"]
    (analysis,) = kusto.analyse([criteria["query"]])
    assert [each["name"] for each in criteria["dimension"]] == split_by
    assert {analysis.columns[each] for each in split_by} == {"string"}
    assert "datetime" not in analysis.columns.values()  # Azure would sort the rows into windows by it.
    assert alert["window_duration"] == "P2D"


def test_the_manual_has_every_alert(deployed):
    names = {values["name"].removeprefix("zonefix-") for address, values in deployed.items() if "_alert" in address}
    section = (ROOT / "docs/operate.md").read_text().partition("## Alerts")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| ([a-z-]+) \|", section, re.M)) == names


def test_query_alerts_are_created_well_after_the_workspace(resources):
    alerts = [each for each in resources if each["address"].startswith(QUERY_ALERTS)]
    assert alerts
    for alert in alerts:
        assert "azurerm_function_app_flex_consumption.this" in alert["depends_on"]


def test_each_kind_of_mistake_would_be_caught(exported):
    for (query, expected), analysis in zip(WRONG.items(), kusto.analyse(list(WRONG)), strict=True):
        assert expected in "\n".join(mistakes(analysis, exported)), query
