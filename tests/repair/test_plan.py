import json
import re

import pytest
from hypothesis import given, settings

from tests.reviews import MERGED
from tests.strategies import affinities, every_node, selected
from tools import aks
from tools.local_webhook import zonefix
from zonefix_cluster.geography import REGION_KEY, Geography
from zonefix_cluster.repair.affinity import correct
from zonefix_cluster.repair.plan import Planner, Scope
from zonefix_cluster.state import Cluster
from zonefix_cluster.words import Shell
from zonefix_core.samples import split_terms, term
from zonefix_core.selectors import with_stable_keys
from zonefix_core.zones import BETA_KEY, STANDARD_KEY

NODES = [aks.node(f"node-{zone}", zone) for zone in aks.ZONES[:2]]
LABELLED_NODES = list(every_node())
LINUX = {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}
NAMED = Scope(named=True, replace=True)
ONE, TWO = [term("eastus2-1")], [term("eastus2-2")]


def and_also(terms, *requirements):
    return [{"matchExpressions": [*each["matchExpressions"], *requirements]} for each in terms]


def plan(terms, sku=None, zone=None, *, location="eastus2", others=(), mutable=False, scope=NAMED, **metadata):
    volume = aks.volume("data", terms, "Premium_LRS")
    volume["metadata"] |= metadata
    volume["spec"]["claimRef"] = {"namespace": "default", "name": "db-data"}
    cluster = Cluster()
    for each in (*NODES, volume, *others):
        cluster.add(each)
    if sku:
        handle = volume["spec"]["csi"]["volumeHandle"]
        cluster.disks.add({"id": handle, "location": location, "sku": {"name": sku}, "zones": [zone] if zone else []})
    can_edit = {"can_edit": lambda *_: True} if mutable else {}
    return Planner(cluster, scope, Shell(), **can_edit).repair(volume)


@pytest.mark.parametrize(
    ("terms", "record", "action", "after"),
    [
        (split_terms(), (), "replace", MERGED),
        (split_terms(), ("Premium_ZRS",), "replace", MERGED),
        ([term(zone) for zone in (*aks.ZONES, "")], ("Premium_ZRS",), "replace", [term(*aks.ZONES), term("")]),
        (ONE, ("Premium_ZRS",), "replace", MERGED),
        ([term("")], ("StandardSSD_ZRS",), "replace", MERGED),
        (ONE, ("Premium_LRS", "2"), "replace", TWO),
        (split_terms(), ("Premium_LRS", "2"), "replace", TWO),
        ([term("westus-1")], ("Premium_LRS", "1"), "replace", ONE),
        (and_also(ONE, LINUX), ("Premium_ZRS",), "replace", and_also(MERGED, LINUX)),
        (and_also(ONE, *term("westus", key=REGION_KEY)["matchExpressions"]), ("Premium_LRS", "1"), "replace", ONE),
        ([term("eastus2-1", key=BETA_KEY)], (), "edit", [term("eastus2-1", key=STANDARD_KEY)]),
        ([term("eastus2-1", key=BETA_KEY)], ("Premium_LRS", "2"), "replace", TWO),
        (None, ("Premium_LRS", "2"), "edit", TWO),
        (None, ("Premium_ZRS",), "edit", MERGED),
        (MERGED, ("Premium_ZRS",), "none", None),
        ([term("eastus2-1", "eastus2-2")], ("Premium_ZRS",), "replace", MERGED),
        ([term(*aks.ZONES)], ("Premium_ZRS",), "none", None),
        (ONE, ("Premium_LRS", "1"), "none", None),
        (ONE, (), "none", None),
        (ONE, ("Premium_LRS", "3"), "manual", None),
        (ONE, ("Premium_LRS",), "manual", None),
        ([term("eastus2-3")], (), "manual", None),
    ],
)
def test_the_cheapest_safe_action(terms, record, action, after):
    result = plan(terms, *record)
    assert (result.action, result.terms) == (action, after)


def test_a_misplaced_disk_gets_the_steps_to_copy_it():
    assert "az disk create --resource-group example --name data-copy" in plan(ONE, "Premium_LRS", "3").reason
    assert "snapshot of it to eastus2" in plan(ONE, "Premium_ZRS", location="westus").reason


def test_where_affinity_is_mutable_every_fix_is_an_edit_and_narrowing_is_warned_of():
    narrowing, widening = plan(split_terms(), "Premium_LRS", "2", mutable=True), plan(ONE, "Premium_ZRS", mutable=True)
    assert narrowing.action == widening.action == "edit"
    assert "race the scheduler" in narrowing.reason
    assert "race the scheduler" not in widening.reason
    assert widening.annotations == {"zonefix/disk-sku": "Premium_ZRS"}


def test_a_record_that_an_attachment_contradicts_is_not_trusted():
    spec = {"nodeName": "node-eastus2-1", "source": {"persistentVolumeName": "data"}}
    attachment = {"kind": "VolumeAttachment", "metadata": {"name": "a"}, "spec": spec, "status": {"attached": True}}
    assert plan(None, "Premium_LRS", "2", others=[attachment]).status == "skipped"
    assert plan(None, "Premium_LRS", "1", others=[attachment]).status == "planned"


def test_a_terminating_volume_is_left_alone():
    assert plan(split_terms(), deletionTimestamp="2026-01-01T00:00:00Z").status == "skipped"


def test_an_old_volumes_own_zone_label_is_pointed_out():
    assert f"kubectl label pv data {BETA_KEY}-" in plan(MERGED, "Premium_ZRS", labels={BETA_KEY: "eastus2-1"}).reason
    assert plan(ONE, "Premium_ZRS", labels={BETA_KEY: "eastus2-1"}).unfinished
    assert plan(MERGED, "Premium_ZRS", labels={BETA_KEY: "eastus2-1"}).action == "manual"


def test_all_leaves_a_managed_volume_alone_even_for_an_edit():
    beta, helm = [term("eastus2-1", key=BETA_KEY)], {"app.kubernetes.io/managed-by": "Helm"}
    assert plan(beta, labels=helm, scope=Scope(named=False, replace=False, every=True)).status == "skipped"
    assert "Change its manifest" in plan(beta, labels=helm).reason


def owned(obj, kind):
    return {**obj, "metadata": {**obj["metadata"], "ownerReferences": [{"kind": kind, "name": "db"}]}}


def stateful_set(when_scaled):
    spec = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled}}
    return {"kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec}


USER = aks.pod("db", "db-data", nodeName="node-eastus2-1")
EPHEMERAL = aks.pod("db", nodeName="node-eastus2-1", volumes=[{"name": "data", "ephemeral": {}}])


@pytest.mark.parametrize(
    ("others", "command"),
    [
        ([USER], "delete pod/db"),
        ([owned(USER, "StatefulSet"), stateful_set("Retain")], "scale statefulset/db"),
        ([owned(USER, "StatefulSet"), stateful_set("Delete")], "patch statefulset/db"),
        ([owned(USER, "StatefulSet")], "patch statefulset/db"),
        ([owned(EPHEMERAL, "ReplicaSet")], None),
        ([USER, owned(aks.claim("db-data", "data"), "Pod")], None),
    ],
)
def test_the_command_that_frees_a_volume_never_takes_a_claim_with_it(others, command):
    result = plan(split_terms(), others=others)
    assert result.status == "skipped"
    assert re.findall(r"kubectl -n default (\S+ \S+)", result.reason) == ([command] if command else [])


@settings(max_examples=100)
@given(affinities())
def test_without_azures_record_no_volume_is_widened(terms):
    corrected = correct(terms, None, Geography(Cluster())).terms
    assert selected(corrected, LABELLED_NODES) == selected(with_stable_keys(terms), LABELLED_NODES)


def test_planning_from_a_file():
    dump = json.dumps({"kind": "List", "items": [*NODES, aks.volume("data", split_terms())]})
    done = zonefix("repair", "--from", "-", "-o", "json", stdin=dump)
    (volume,) = json.loads(done.stdout)["volumes"]
    assert (done.returncode, volume["action"], volume["status"]) == (1, "replace", "planned")
    assert "it may be in use" in volume["reason"]
