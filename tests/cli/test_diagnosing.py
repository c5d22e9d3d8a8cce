"""What explain, scan and drill print, and how they end."""

import json
import shlex
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cluster.world import CRITICAL, Z1, Z2, Z3, World, apart, healthy, spread
from tests.in_process import zonefix
from tools.bench import big_cluster
from zonefix_cluster.explain.diagnosis import explain_all
from zonefix_cluster.scan.result import scan
from zonefix_cluster.scheduling.amounts import thousandths
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_cluster.simulate.drill import drill_all
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.validation import InputError
from zonefix_core import samples
from zonefix_core.policy import Policy
from zonefix_core.samples import split_terms, term
from zonefix_core.webhook_config import Destination, configurations

DOCS = Path(__file__).parents[2] / "docs"
SAMPLE = DOCS / "sample-cluster.json"


@pytest.mark.parametrize(
    ("arguments", "key", "fields"),
    [
        (["explain"], "pods", "namespace name cause message remedy"),
        (["scan"], "findings", "rule severity kind namespace name message remedy"),
        (["drill", Z1], "workloads", "kind namespace name outcome replicas surviving reason"),
    ],
)
def test_json_has_the_promised_keys(arguments, key, fields):
    done = zonefix(*arguments, "-A", "-o", "json", "--from", "-", stdin=SAMPLE.read_text())
    entries = json.loads(done.stdout)[key]
    assert (done.returncode, bool(entries)) == (1, True)
    assert all(each.keys() >= set(fields.split()) for each in entries)


@pytest.mark.parametrize(
    "command", [["explain"], ["scan"], ["explain", "pod/kafka-0"], ["drill", Z1, "-n", "kube-system"]]
)
def test_a_healthy_cluster_exits_0(command, tmp_path):
    assert zonefix(*command, "--from", healthy().write(tmp_path / "dump.json")).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["drill", "eastus2-9"], "the zones with nodes are eastus2-1 and eastus2-2"),
        (["drill", "0"], "fault domain"),
        (["explain", "postgres-2", "-n", "other"], "there is one in shop"),
        (["scan", "--karpenter-version", "new"], "should look like 1.12.1"),
        (["scan", "--context", "prod"], "can't go with"),
    ],
)
def test_wrong_arguments(arguments, says):
    done = zonefix(*arguments, "--from", SAMPLE)
    assert (done.returncode, done.stdout, says in done.stderr) == (2, "", True)


def test_four_hundred_split_volumes_are_one_entry(tmp_path):
    world = World()
    world.pool(Z1, Z2, Z3)
    for number in range(400):
        world.disk(f"data-{number}", split_terms())
    text = zonefix("scan", "--from", world.write(tmp_path / "dump.json")).stdout
    assert "pv-zone-terms (warning)  400 findings" in text
    assert len(text.splitlines()) < 30


def test_scan_names_the_workloads_that_can_take_the_zonal_label(tmp_path):
    world = World()
    for name, zone in (("safe", Z1), ("stranded", "")):
        world.stateful_set(name, [(None, [term(zone)])], topologySpreadConstraints=spread(name))
    text = zonefix("scan", "--from", world.write(tmp_path / "dump.json")).stdout
    assert "zonefix/zonal=true:\n  StatefulSet/safe in shop\n\n" in text
    assert "don't label it" in text


def test_names_cannot_drive_the_terminal_or_the_shell(tmp_path):
    name = "x\x1b[2J[red]; rm -rf $HOME"
    world = World([Z1])
    world.node(name, Z2, unschedulable=True)
    world.disk("data", [term(Z2)])
    world.pod(name, "data")
    assert shlex.split(world.why().commands[0]) == ["kubectl", "uncordon", name]
    assert "\x1b" not in zonefix("explain", "--from", world.write(tmp_path / "dump.json")).stdout


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [
        ("100m", 100),
        ("1.5", 1500),
        (2, 2000),
        (0.1, 100),
        ("1Ki", 1024000),
        ("2k", 2 * 10**6),
        ("1e3", 10**6),
        ("1E", 10**21),
        ("1n", 1),
    ],
)
def test_quantities(quantity, expected):
    assert thousandths(quantity) == expected


def test_the_benchmarks_cluster_has_the_stated_mix():
    cluster = Cluster()
    for each in big_cluster.objects(0.02):
        cluster.add(each)
    assert [cluster.count(kind) for kind in (kinds.NODE, kinds.POD, kinds.VOLUME)] == [20, 600, 200]
    assert len(explain_all(state_of(cluster))) == 6


def mutations(value):
    """The value with each of its fields in turn removed, or replaced by every kind of JSON."""
    yield from (None, True, -1, 1.5, "", "x", [], [None], {}, {"x": []})
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {other: each for other, each in value.items() if other != key}
            yield from ({**value, key: each} for each in mutations(inner))
    elif isinstance(value, list) and value:
        yield from ([each, *value[1:]] for each in mutations(value[0]))


@pytest.mark.slow
def test_any_json_in_any_field_is_read_or_refused_clearly():
    world = World(zones=())
    world.objects.clear()
    world.karpenter_node("general-1", Z1)
    world.node("regional", "0", taints=[CRITICAL], unschedulable=True)
    world.pool(Z1, Z3, "eastus2-9", taints=[CRITICAL], limits={"cpu": "10"})
    world.add(samples.storage_class(allowedTopologies=[samples.topology(Z1), samples.topology(Z2)]))
    world.add(configurations(Policy(), Destination("https://example.test"))[0])
    rules = {"topologySpreadConstraints": spread("db"), "affinity": apart("db") | samples.required(term(Z1, Z2))}
    world.stateful_set("db", [("general-1", split_terms()), (None, [term(Z1)])], tolerations=[CRITICAL], **rules)
    world.disk("data", None, azure=("Premium_LRS", "2"), annotations={"zonefix/fixed": "pv-zone-terms"})
    world.unbound("new", "disks")
    world.pod("starting", "data", "new", nodeName="general-1")

    def run(objects, disks):
        cluster = Cluster()
        with suppress(InputError):
            for each in objects:
                cluster.add(each)
            cluster.disks.add(disks)
            state = state_of(cluster)
            explain_all(state)
            scan(state, Policy())
            drill_all(state)
            return True
        return False

    outcomes = [run(world.objects, each) for each in mutations(world.disks)]
    for place, obj in enumerate(world.objects):
        others = world.objects[:place] + world.objects[place + 1 :]
        outcomes += [run([each, *others], world.disks) for each in mutations(obj) if isinstance(each, dict)]
    assert 0.2 < sum(outcomes) / len(outcomes) < 0.8
