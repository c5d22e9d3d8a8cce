"""The command: its verdicts, its JSON, and what it admits to not knowing."""

import html
import json
import re
from datetime import datetime

import pytest

from tests.cluster.azure_records import advised_cluster
from tests.cluster.world import MERGED, NODES, Z1, Z2, World, apart
from tests.in_process import zonefix
from tests.report import clusters
from tools.aks import ZONES
from tools.prepare import ROOT
from zonefix_cluster.plan.result import Plan
from zonefix_cluster.snapshot import kinds
from zonefix_core.samples import term


@pytest.fixture
def report(tmp_path):
    def run(world, *flags, **header):
        return zonefix("report", "--from", clusters.snapshot(world, tmp_path / "prod.json", **header), *flags)

    return run


@pytest.fixture
def verdict(report):
    def run(world, **header):
        done = report(world, "-o", "json", **header)
        found = json.loads(done.stdout)["verdict"]
        return found["service"], found["answer"], done.returncode

    return run


def text_of(page, start="<body>", end="</body>"):
    return " ".join(re.sub(r"<[^>]*>", "", page.partition(start)[2].partition(end)[0]).split())


def test_its_json_has_the_rows_of_drill_plan_scan_and_explain(report, tmp_path):
    document = json.loads(report(clusters.sick(), "-o", "json").stdout)
    for command, key in (("drill", "zones"), ("scan", "findings"), ("explain", "pods")):
        alone = json.loads(zonefix(command, "--from", tmp_path / "prod.json", "-o", "json").stdout)
        assert document[key] == alone[key] != []
    plan = json.loads(zonefix("plan", "--from", tmp_path / "prod.json", "-o", "json").stdout)
    assert all(document["plan"][key] == plan[key] != [] for key in ("steps", "left"))
    assert list(document["verdict"]) == ["service", "meets_objectives", "answer", "detail"]
    assert datetime.fromisoformat(document["time"]).utcoffset().total_seconds() == 0
    assert {" ".join(each) for each in document["checklist"]} == {"id title status reason step link names"}


def test_a_healthy_cluster_gets_a_yes(verdict):
    assert verdict(clusters.healthy()) == ("survives", "Yes, as far as the input shows.", 0)


def test_the_verdict_blames_only_the_zones_that_do_the_harm(verdict):
    assert verdict(clusters.sick()) == ("down", "No. Losing eastus2-1 would take workloads down.", 1)


def test_a_workload_that_is_down_already_is_not_blamed_on_a_zone(verdict):
    world = clusters.healthy()
    world.deployment("waiting", [None], nodeSelector={"no": "node"})
    assert verdict(world) == ("down", "Not even now: 1 workload is down already.", 1)


def test_a_yes_admits_to_lost_replicas_and_stuck_pods(report):
    world = clusters.healthy()
    world.stateful_set("logs", [(node, [term(zone)]) for node, zone in zip(NODES, ZONES, strict=True)])
    world.deployment("api", [*NODES, None], affinity=apart("api"))
    found = json.loads(report(world, "-o", "json").stdout)["verdict"]
    assert found["answer"] == "Yes, as far as the input shows, but 1 workload may have fewer replicas."
    assert "1 pod is stuck now" in found["detail"]


def test_a_quorum_that_is_lost_already_is_not_blamed_on_a_zone(report, verdict):
    world = clusters.healthy()
    world.stateful_set("votes", [(node, [term(zone)]) for node, zone in zip(NODES, ZONES, strict=True)])
    world.get("StatefulSet", "votes")["metadata"]["annotations"] = {"zonefix/min-available": "majority"}
    for number in range(3):
        world.set_ready(f"votes-{number}", number == 0)
    assert verdict(world)[:2] == ("down", "Not even now: 1 workload is down already.")
    table = text_of(report(world).stdout, 'id="map"', "</table>")
    assert "Down already: it needs 2 running, and has 1 of 3" in table
    assert "loses its majority" not in table


def test_the_headline_follows_the_objectives_and_the_service_does_not(report):
    def headline(*flags):
        done = report(world, "-o", "json", *flags)
        found = json.loads(done.stdout)["verdict"]
        return found["service"], found["meets_objectives"], found["answer"], done.returncode

    world = clusters.healthy()
    world.deployment("single", ["apps-2"])
    assert headline() == ("interrupted", True, "Yes, as far as the input shows, but 1 workload would restart.", 0)
    assert headline("--objective", "shop/single=survive") == (
        "interrupted",
        False,
        "No. Losing eastus2-2 would interrupt workloads that must keep serving.",
        0,
    )
    world.stateful_set("ledger", [("apps-1", [term(Z1)])])
    service, meets, answer, status = headline("--objective", "shop/ledger=none")
    assert (service, meets, status) == ("down", True, 1)
    assert answer.endswith("1 workload would restart and 1 workload isn't judged (1 of which would be down).")
    assert headline("--objective", "shop=none")[2].startswith("No workload has an objective to miss")
    assert report(world, "--objective", "shpo=none").returncode == 2


def test_a_yes_that_rests_on_a_restart_names_unseen_services(verdict):
    world = clusters.healthy()
    world.deployment("single", ["apps-2"])
    listed = [kind.name for kind in kinds.ALL if kind is not kinds.SERVICE]
    assert verdict(world, listed=listed)[1].endswith("would restart; the input lacks services.")


@pytest.mark.parametrize("output", ["html", "markdown"])
def test_it_names_the_restarts_that_may_need_a_person(report, output):
    world = clusters.healthy()
    world.deployment("single", ["apps-2"])
    assert "need a person" not in report(world, "-o", output).stdout
    world.stateful_set("cache", [("apps-2", MERGED)], "Premium_ZRS")
    page = re.sub(r"<[^>]*>|[*`]", "", report(world, "-o", output).stdout)
    assert "1 workload may wait for a person" in page
    assert "may need a person: shop/cache. A StatefulSet" in page


def test_one_unknown_workload_withholds_the_yes(verdict):
    world = clusters.healthy()
    world.stateful_set("pair", [("apps-1", [term(Z1)]), ("apps-2", [term(Z2)])])
    assert verdict(world)[0] == "unknown"


def test_egress_through_one_zone_withholds_the_yes(verdict):
    aks = advised_cluster(networkProfile={"outboundType": "managedNATGateway"})
    assert verdict(clusters.healthy(), aks=aks)[:2] == (
        "unknown",
        "It isn't known, since outbound traffic depends on a NAT gateway in one zone.",
    )


@pytest.mark.parametrize("objective", ["restart", "survive"])
@pytest.mark.parametrize("refused", [{}, {"StorageClass": "forbidden"}])
def test_egress_through_one_zone_stays_in_the_verdict_and_the_plan(report, objective, refused):
    world = clusters.healthy()
    world.deployment("single", ["apps-2"])
    flags = ("--objective", f"shop/single={objective}")
    header = {"aks": advised_cluster(networkProfile={"outboundType": "managedNATGateway"}), "refused": refused}
    found = json.loads(report(world, *flags, "-o", "json", **header).stdout)["verdict"]
    assert (found["service"], found["meets_objectives"]) == ("interrupted", False)
    for sentence in (found["answer"], text_of(report(world, *flags, **header).stdout, 'id="plan"', "</p>")):
        assert sentence.endswith("outbound traffic depends on a NAT gateway in one zone.")
        assert ("a part of the input is missing" in sentence) == bool(refused)


def test_a_workload_with_no_pod_withholds_the_yes_unless_it_wants_none(verdict, report):
    world = clusters.healthy()
    absent = world.workload("StatefulSet", "absent")
    assert verdict(world)[0] == "unknown"
    page = report(world).stdout
    assert "StatefulSet absent should have pods" in page
    assert "No workload misses" not in page
    absent["spec"]["replicas"] = 0
    assert verdict(world)[0] == "survives"


def test_no_zone_and_no_workload_are_no_all_clear(verdict, report):
    world = World()
    world.drop("Pod", "Deployment", "ReplicaSet")
    assert verdict(world)[0] == "unknown"
    world.drop("Node")
    world.node("only", "0")
    world.deployment("web", ["only"] * 2)
    assert verdict(world)[::2] == ("unknown", 1)
    assert "2 in no zone" in report(world).stdout
    assert "| No node is in a zone |" in report(world, "-o", "markdown").stdout


@pytest.mark.parametrize("output", ["html", "markdown", "json"])
def test_an_incomplete_input_is_said_in_the_report_itself(report, output):
    done = report(clusters.healthy(), "-o", output, refused={"StorageClass": "forbidden"})
    assert done.returncode == 2
    assert "list storageclasses" in done.stdout
    assert "a part of the input is missing" in done.stdout
    assert "Yes," not in done.stdout
    assert "No workload misses" not in done.stdout


def test_a_snapshot_by_the_release_says_what_it_lacks(tmp_path):
    world = clusters.healthy()
    world.drop("PodDisruptionBudget", "HorizontalPodAutoscaler")
    for each in world.objects:
        if each["kind"] == "Pod":
            each["spec"]["containers"] = [{}]
    path = clusters.snapshot(world, tmp_path / "old.json", listed=sorted({each["kind"] for each in world.objects}))
    document = json.loads(zonefix("report", "--from", path, "-o", "json").stdout)
    statuses = {each["id"]: each["status"] for each in document["checklist"]}
    assert {statuses[each] for each in ("probes", "disruption-budgets", "pod-autoscaling")} == {"unknown"}
    assert "poddisruptionbudgets" in document["not_seen"]
    limits = text_of(zonefix("report", "--from", path).stdout, 'class="limits"', "</section>")
    assert "poddisruptionbudgets" in limits
    assert "free disk slot" in limits


def test_with_no_pods_there_is_no_report(report):
    world = World()
    world.drop("Pod")
    done = report(world, listed=[])
    assert (done.returncode, done.stdout) == (2, "")
    assert "no pods" in done.stderr


def test_the_map_has_what_misses_its_objective_and_shows_the_disks(report):
    table = report(clusters.sick()).stdout.partition('id="map"')[2].partition('id="namespaces"')[0]
    rows = [text_of(each, "<tr>", "</tr>") for each in table.split("<tbody")[1:]]
    assert [row.split()[0].removeprefix("shop/") for row in rows] == ["render", "typo", "ledger", "queue"]
    assert "Down 1 replica 1 disk Survives no replica" in rows[2]


@pytest.mark.parametrize("output", ["html", "markdown"])
@pytest.mark.parametrize(("header", "context"), [({"context": "prod-admin"}, "prod-admin"), ({}, '"${CONTEXT:?}"')])
def test_commands_name_the_context_and_none_of_the_authors_files(report, tmp_path, output, header, context):
    (tmp_path / "aks.json").write_text(json.dumps(advised_cluster()))
    page = html.unescape(report(clusters.sick(), "--aks", tmp_path / "aks.json", "-o", output, **header).stdout)
    commands = re.findall(r'(?:^|tabindex="0"><code>)((?:kubectl|zonefix) .*)', page, re.MULTILINE)
    assert {each.split()[0] for each in commands} == {"kubectl", "zonefix"}
    assert all(f"--context {context}" in each for each in commands)
    assert any("--azure" in each for each in commands)
    assert str(tmp_path) not in page
    assert ("The input names no kubeconfig context" in page) == (not header)


def test_a_failed_item_has_a_step_a_link_and_every_name(report):
    world = clusters.neglected()
    items = {each["id"]: each for each in json.loads(report(world, "-o", "json").stdout)["checklist"]}
    assert all(bool(each["step"]) == (each["status"] == "fail") for each in items.values())
    assert all(each["link"].startswith("https://learn.microsoft.com/") for each in items.values())
    names = {f"team-{number % 3}/db-{number}" for number in range(30)}
    assert names < set(items["replicas"]["names"])
    for text in (items["replicas"]["reason"], report(world).stdout, report(world, "-o", "markdown").stdout):
        assert names < set(re.findall(r"[\w-]+/[\w-]+", text.rpartition("nly one replica")[2]))


def test_accepted_findings_are_left_out_and_counted(report, tmp_path):
    first = report(clusters.sick(), "-o", "json").stdout
    (tmp_path / "baseline.json").write_text(first)
    accepted = json.loads(report(clusters.sick(), "-o", "json", "--baseline", tmp_path / "baseline.json").stdout)
    assert (accepted["findings"], accepted["ignored"]) == ([], len(json.loads(first)["findings"]))
    assert accepted["verdict"]["service"] == "down"
    page = report(clusters.sick(), "--ignore", "pv-zone-terms").stdout
    assert "pv-zone-terms" not in page
    assert "leaves out 1 accepted finding" in page


def test_the_name_is_the_given_one_then_azures_then_the_contexts_then_the_files(report):
    def name(*flags, **header):
        return json.loads(report(clusters.healthy(), "-o", "json", *flags, **header).stdout)["cluster"]

    aks = advised_cluster(name="of-azure")
    assert name("--cluster-name", "given", aks=aks) == "given"
    assert name(aks=aks, context="of-context") == "of-azure"
    assert name(context="of-context") == "of-context"
    assert name() == "prod"


def test_the_page_is_ascii_whatever_the_names():
    page = zonefix("report", "--from", ROOT / "docs/sample-cluster.json", "--cluster-name", "Zürich").stdout
    assert page.isascii()
    assert "<h1>Z&#252;rich</h1>" in page


@pytest.mark.parametrize(("output", "link"), [("html", 'href="#plan">Met after'), ("markdown", "(#the-plan) |\n")])
def test_a_miss_that_no_step_names_and_that_is_not_left_links_to_the_plan(report, monkeypatch, output, link):
    world = clusters.healthy()
    world.deployment("pair", ["apps-1"] * 2)
    assert link not in report(world, "-o", output).stdout
    monkeypatch.setattr("zonefix_cluster.report.result.plan_of", lambda *_: Plan([], []))
    assert link in report(world, "-o", output).stdout
