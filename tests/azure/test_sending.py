"""`--send`, with the real exporter and a local endpoint."""

import json
import os
import subprocess
import sys
from itertools import product

import pytest

from tests.azure.example_workflow import run_workflow_step
from tests.azure.ingestion import KEY, SECRET, connection_string
from tools.local_webhook import installed, unregister, zonefix
from tools.processes import TELEMETRY_STAYS_LOCAL, free_port
from zonefix_cli import sending
from zonefix_cli.accepting import known_rules
from zonefix_cli.errors import CommandError
from zonefix_cli.severity import Severity
from zonefix_cluster.report.counts import ReportCounts, ZoneCounts
from zonefix_function import azure_monitor
from zonefix_function.settings import CONNECTION_STRING


@pytest.fixture
def endpoint(ingestion, monkeypatch):
    monkeypatch.setenv(CONNECTION_STRING, ingestion.settings[CONNECTION_STRING])
    return ingestion


@pytest.fixture
def dead_cluster(tmp_path):
    """A kubeconfig as `az aks get-credentials --admin` names things, for a server that is down."""
    kubeconfig = {
        "current-context": "prod-admin",
        "contexts": [{"name": "prod-admin", "context": {"cluster": "prod", "user": "admin"}}],
        "clusters": [{"name": "prod", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}],
        "users": [{"name": "admin", "user": {"token": SECRET}}],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    return str(tmp_path / "kubeconfig")


def test_a_report_is_one_event_with_every_count(endpoint):
    zones = [
        ZoneCounts("eastus2-1", {"down": 2, "unknown": 1}, 3, True),
        ZoneCounts("eastus2-2", {"survives": 3}, None, None),
    ]
    findings = {("a-rule", "error"): 1, ("a-rule", "info"): 3}
    sending.send_report("prod", ReportCounts(zones, findings, {"a-cause": 2}, is_complete=False))

    ((table, name, fields),) = endpoint.events()
    assert (table, name, fields["cluster"]) == ("customEvents", "zonefix.report", "prod")
    assert json.loads(fields["zones"]) == [
        {"zone": "eastus2-1", "survives": 0, "interrupted": 0, "down": 2, "unknown": 1}
        | {"objectives_missed": 3, "zone_down": True},
        {"zone": "eastus2-2", "survives": 3, "interrupted": 0, "down": 0, "unknown": 0}
        | {"objectives_missed": None, "zone_down": None},
    ]
    assert json.loads(fields["rules"]) == [{"rule": "a-rule", "findings": 4, "error": 1, "warning": 0, "info": 3}]
    assert json.loads(fields["stuck_pods"]) == [{"cause": "a-cause", "pods": 2}]
    assert (fields["findings"], fields["complete"]) == ("4", "false")


def test_a_report_in_which_every_rule_fires_still_fits(endpoint):
    findings = dict.fromkeys(product(known_rules(), Severity), 99_999)
    sending.send_report("prod", ReportCounts([], findings, {}, is_complete=True))
    assert len(json.loads(endpoint.events()[0][2]["rules"])) == len(known_rules())


def test_counts_that_would_be_cut_short_are_not_sent(endpoint):
    zones = [ZoneCounts(f"zone-{number}", {}, 0, False) for number in range(200)]
    with pytest.raises(CommandError, match="zones is over 8,192"):
        sending.send_report("prod", ReportCounts(zones, {}, {}, is_complete=True))
    assert not endpoint.envelopes


@pytest.mark.parametrize(
    ("mishap", "said"),
    [
        (400, "HTTP 400"),
        (402, "HTTP 402"),
        (503, "HTTP 503"),
        (None, "did not answer"),
        ((206, json.dumps({"itemsAccepted": 0, "errors": [{"index": 0, "statusCode": 400, "message": KEY}]})), "206"),
        ((200, "{}"), "not a receipt"),
        ((200, ""), "not a receipt"),
        ((200, "<html>Sign in</html>"), "not a receipt"),
    ],
)
def test_an_event_that_is_not_accepted_is_an_error(endpoint, capsys, caplog, mishap, said):
    endpoint.mishaps = [mishap] * 10
    with pytest.raises(CommandError, match=said) as caught:
        sending.send_verify("prod", "ok")
    assert KEY not in str(caught.value)
    assert (capsys.readouterr().err, caplog.text) == ("", "")


def test_a_passing_failure_is_retried(endpoint):
    endpoint.mishaps = [None, 503]
    sending.send_verify("prod", "ok")
    assert len(endpoint.envelopes) == 1


@pytest.mark.parametrize("bad", ["", " ", SECRET, f"InstrumentationKey={SECRET};IngestionEndpoint=http://127.0.0.1:1"])
def test_a_missing_or_bad_setting_is_named_but_not_shown(monkeypatch, bad):
    monkeypatch.setenv(CONNECTION_STRING, bad)
    with pytest.raises(CommandError, match=CONNECTION_STRING) as caught:
        sending.check_setting()
    assert SECRET not in str(caught.value)


def test_the_name_is_the_given_one_then_the_clusters_then_the_contexts(dead_cluster):
    assert sending.name_of_cluster("shop", dead_cluster, None) == "shop"
    assert sending.name_of_cluster(None, dead_cluster, None) == "prod"
    assert sending.name_of_cluster(None, dead_cluster, "gone") == "gone"
    with pytest.raises(CommandError, match="--cluster-name"):
        sending.name_of_cluster(None, None, None)


def test_verify_reports_a_working_webhook_and_a_missing_one(api, ingestion):
    def verify(*flags):
        return zonefix("verify", "--kubeconfig", api.kubeconfig, "-o", "json", *flags, settings=ingestion.settings)

    with installed(api) as server:
        working = verify("--send", "--cluster-name", "prod")
    unregister(api)
    missing = verify("--send", "--cluster-name", "prod")

    assert (working.returncode, missing.returncode) == (0, 1)
    assert json.loads(working.stdout)["checks"]
    assert ingestion.events() == [
        ("customEvents", "zonefix.verify", {"cluster": "prod", "result": "ok", "causes": ""}),
        ("customEvents", "zonefix.verify", {"cluster": "prod", "result": "failed", "causes": "not-installed"}),
    ]
    assert server.token not in json.dumps(ingestion.envelopes)
    with installed(api):
        ingestion.mishaps = [400]
        unsent = verify("--send")
    assert (unsent.returncode, unsent.stdout.count('"ok"')) == (2, working.stdout.count('"ok"'))
    assert "can't send zonefix.verify" in unsent.stderr


def test_the_example_workflow_reports_its_cluster(api, ingestion):
    with installed(api):
        done = run_workflow_step("Verify", {**ingestion.settings, "KUBECONFIG": str(api.kubeconfig)})
    assert done.returncode == 0, done.stderr
    assert [(name, fields["cluster"]) for _, name, fields in ingestion.events()] == [("zonefix.verify", "prod")]


def test_when_both_fail_both_are_said(dead_cluster):
    settings = {CONNECTION_STRING: connection_string(free_port())}
    done = zonefix("verify", "--kubeconfig", dead_cluster, "--send", settings=settings)
    assert done.returncode == 2
    assert "can't send zonefix.verify" in done.stderr
    assert "no reply from the cluster" in done.stderr


# Runs the command line. Any attempt to reach beyond loopback is recorded and stopped before it is made.
WATCHED = """
import atexit, json, sys, threading
reached = set()
def watch(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        host, port = arguments[:2] if event == "socket.getaddrinfo" else arguments[1][:2]
        reached.add(f"{host}:{port}")
        if host != "127.0.0.1":
            raise OSError("only loopback may be reached")
sys.addaudithook(watch)
def tell():
    imported = "opentelemetry" in sys.modules
    print(json.dumps({"reached": sorted(reached), "imported": imported, "threads": threading.active_count()}))
atexit.register(tell)
from zonefix_cli.main import main
main()
"""


def watched(ingestion, *arguments):
    environment = {**ingestion.settings, **TELEMETRY_STAYS_LOCAL, "OTEL_RESOURCE_ATTRIBUTES": f"key={SECRET}"}
    command = [sys.executable, "-c", WATCHED, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 2
    assert "no reply from the cluster" in done.stderr
    assert KEY not in done.stderr
    return json.loads(done.stdout)


def test_a_cluster_that_is_down_is_reported_and_nothing_else_is_contacted(ingestion, dead_cluster):
    without = watched(ingestion, "verify", "--kubeconfig", dead_cluster)
    assert (without["imported"], ingestion.envelopes) == (False, [])

    sent = watched(ingestion, "verify", "--kubeconfig", dead_cluster, "--send")
    assert set(sent["reached"]) == {*without["reached"], f"127.0.0.1:{ingestion.server_port}"}
    assert sent["threads"] == 1  # The library calls home from threads of its own, some after a delay.
    assert ingestion.events() == [
        ("customEvents", "zonefix.verify", {"cluster": "prod", "result": "failed", "causes": "not-run"})
    ]
    assert SECRET not in json.dumps(ingestion.envelopes)


def test_no_setting_can_make_the_library_call_home_or_ask_for_an_identity(endpoint, monkeypatch):
    switches = [name for name in TELEMETRY_STAYS_LOCAL if name.startswith("APPLICATIONINSIGHTS_")]
    seen = {}

    def exporter(**options):  # Stands in, so that nothing runs if the switches stay as they are.
        seen.update(credential=options["credential"], switches={os.environ[name] for name in switches})

    monkeypatch.setattr(azure_monitor, "AzureMonitorLogExporter", exporter)
    for name in switches:
        monkeypatch.setenv(name, "false")
    sending.check_setting()
    assert seen == {"credential": None, "switches": {"true"}}
