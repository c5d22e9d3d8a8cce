"""`report -o prometheus`, and the rules that are shipped for it."""

import json
import math
import re
import subprocess
from collections import Counter
from datetime import UTC, datetime

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.cluster.world import NODES, Z1, Z2, Z3, World
from tests.in_process import zonefix
from tests.report import clusters
from tools import toolchain
from tools.prepare import ROOT

LABELS = {
    "zonefix_workloads": ("zone", "service"),
    "zonefix_objectives_missed": ("zone",),
    "zonefix_zone_down": ("zone",),
    "zonefix_findings": ("rule", "severity"),
    "zonefix_stuck_pods": ("cause",),
    "zonefix_report_timestamp_seconds": (),
}
RULES = ROOT / "examples/prometheus-rules.yml"
INCOMPLETE = {"refused": {"StorageClass": "forbidden"}}


@pytest.fixture
def report(tmp_path):
    def run(world, *flags, output="prometheus", **header):
        path = clusters.snapshot(world, tmp_path / "prod.json", **header)
        return zonefix("report", "--from", path, "-o", output, *flags)

    return run


def parsed(done, cluster="prod"):
    """Each metric's values, by its labels after `cluster`."""
    metrics = {}
    for family in text_string_to_metric_families(done.stdout):
        metrics[family.name] = {}
        for sample in family.samples:
            assert sample.labels.keys() == {"cluster", *LABELS[family.name]}
            assert sample.labels["cluster"] == cluster
            metrics[family.name][tuple(sample.labels[each] for each in LABELS[family.name])] = sample.value
    assert metrics.keys() == LABELS.keys()
    return metrics


def promtool(*arguments, stdin=""):
    done = subprocess.run([toolchain.promtool(), *arguments], input=stdin.encode(), capture_output=True, timeout=300)
    return done.returncode, (done.stdout + done.stderr).decode()


def test_the_counts_are_those_of_the_json_and_name_no_object(report):
    world = clusters.sick("-private-name")
    done, as_json = report(world), report(world, output="json")
    metrics, document = parsed(done), json.loads(as_json.stdout)
    rows = [(zone["zone"], row) for zone in document["zones"] for row in zone["workloads"]]
    expected = {
        "zonefix_workloads": Counter((zone, row["service"]) for zone, row in rows),
        "zonefix_objectives_missed": Counter((zone,) for zone, row in rows if not row["meets_objective"]),
        "zonefix_findings": Counter((each["rule"], each["severity"]) for each in document["findings"]),
        "zonefix_stuck_pods": Counter((each["cause"],) for each in document["pods"]),
    }
    for name, counts in expected.items():
        assert counts
        assert +Counter(metrics[name]) == counts
    assert done.returncode == as_json.returncode == 1
    assert "private-name" not in done.stdout


def test_every_series_of_a_sick_cluster_is_zero_once_it_is_cured(report):
    before = int(datetime.now(UTC).timestamp())
    sick, cured = parsed(report(clusters.sick())), parsed(report(clusters.healthy()))
    assert {name: each.keys() for name, each in sick.items()} == {name: each.keys() for name, each in cured.items()}
    for name in ("zonefix_objectives_missed", "zonefix_zone_down", "zonefix_stuck_pods"):
        assert set(cured[name].values()) == {0}
    assert cured["zonefix_report_timestamp_seconds"][()] >= before


def test_a_zone_that_is_down(report):
    world = clusters.healthy()
    world.node("another", Z3)
    for name in ("apps-3", "another"):
        world.kill(name)
    metrics = parsed(report(world))
    assert metrics["zonefix_zone_down"] == {(Z1,): 0, (Z2,): 0, (Z3,): 1}
    assert 0 not in metrics["zonefix_objectives_missed"].values()  # As in the report, there is no all-clear meanwhile.


@pytest.mark.parametrize("dead", [{Z3: "apps-3"}, {Z1: "apps-1", Z2: "apps-2", Z3: "apps-3"}], ids=["one", "all"])
def test_a_zone_that_may_be_down_is_not_said_to_be_up(report, dead):
    world = clusters.healthy()
    world.objects = [each for each in world.objects if each["kind"] != "Node" or each["metadata"]["name"] in NODES]
    for name in dead.values():
        world.kill(name)
    down = parsed(report(world))["zonefix_zone_down"]
    assert {zone for (zone,), value in down.items() if math.isnan(value)} == dead.keys()
    assert {zone for (zone,), value in down.items() if value == 0} == {Z1, Z2, Z3} - dead.keys()


def test_an_incomplete_input_has_no_zero_and_is_never_fresh(report):
    done = report(clusters.healthy(), **INCOMPLETE)
    metrics = parsed(done)
    assert done.returncode == 2
    assert metrics.pop("zonefix_report_timestamp_seconds") == {(): 0}
    assert list(map(math.isnan, metrics["zonefix_objectives_missed"].values())) == [True] * 3
    assert all(value != 0 for each in metrics.values() for value in each.values())
    assert parsed(report(clusters.sick(), **INCOMPLETE))["zonefix_objectives_missed"][Z1,] > 0


def test_a_cluster_with_no_zone_misses_its_objectives(report):
    world = World(zones=["0"])
    world.objects = [world.get("Node", "apps-0")]
    world.deployment("web", ["apps-0"])
    metrics = parsed(report(world))
    assert metrics["zonefix_objectives_missed"] == {("non-zonal",): 1}
    assert +Counter(metrics["zonefix_workloads"]) == {("non-zonal", "unknown"): 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "label"),
    [
        ('a "b" \\ {c="d"} #é東', 'a "b" \\ {c="d"} #é東'),
        ('x"} 0\nzonefix_zone_down{zone="\r\x1b[31m', 'x"} 0\\nzonefix_zone_down{zone="\\r\\x1b[31m'),
        ("not-utf-8-\udcff", "not-utf-8-\\udcff"),
    ],
    ids=["quotes", "control characters", "bytes"],
)
def test_promtool_accepts_odd_characters_in_names(report, name, label):
    done = report(clusters.planted(), "--cluster-name", name)
    assert promtool("check", "metrics", stdin=done.stdout) == (0, "")
    assert len(parsed(done, label)["zonefix_zone_down"]) == 4


@pytest.mark.slow
def test_promtool_accepts_an_incomplete_report_but_not_a_broken_one(report):
    printed = report(clusters.healthy(), **INCOMPLETE).stdout
    assert promtool("check", "metrics", stdin=printed) == (0, "")
    assert promtool("check", "metrics", stdin=printed.replace("prod", 'pr"od'))[0] != 0


@pytest.mark.slow
def test_the_rules_fire_and_stay_quiet_as_they_should():
    for arguments in (("check", "rules", RULES), ("test", "rules", ROOT / "tests/report/prometheus_rules_test.yml")):
        status, printed = promtool(*arguments)
        assert status == 0, printed


def test_the_rules_read_only_what_is_printed_and_the_manual_has_every_metric():
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    assert {re.search(r"zonefix_\w+", rule["expr"])[0] for rule in group["rules"]} <= LABELS.keys()
    manual = (ROOT / "docs/report.md").read_text(encoding="utf-8")
    assert re.findall(r"^\| `(zonefix_\w+)", manual, re.M) == list(LABELS)
