import json

import pytest
from hypothesis import given, settings

from tests.cluster.objects import attachment
from tests.in_process import zonefix
from tests.operations.repair.dumps import NODES, ONE, TWO, data, from_files, record
from tests.reviews import MERGED
from tests.strategies import affinities, every_node, selected
from tools import aks
from zonefix_cli.render.commands import Flags, command_text
from zonefix_cluster.operations.migrate.advice import stopping
from zonefix_cluster.operations.repair.change import ChangeState, RepairAction, VolumeChange
from zonefix_cluster.operations.repair.eviction_record import by_replica
from zonefix_cluster.operations.repair.plan import RepairPlan, Scope
from zonefix_cluster.operations.repair.planner import Planner
from zonefix_cluster.remedies.unattachable_disks import with_way_out
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.claim_users import users_of
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.geography import REGION_KEY, Geography
from zonefix_cluster.volumes.affinity import correct
from zonefix_core.samples import split_terms, term
from zonefix_core.selectors import with_stable_keys
from zonefix_core.zones import BETA_KEY, STANDARD_KEY

LABELLED_NODES = list(every_node())
LINUX = {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}
NAMED = Scope(named={"data"}, replace=True)
ALL = Scope(replace=True, every=True)
EVICTING = NAMED._replace(evict=True)
MUTABLE = {"can_edit": lambda *_: True}
NO_HOLD = {"against_holding": lambda *_: "bindings are restricted"}


def and_also(terms, *requirements):
    return [{"matchExpressions": [*each["matchExpressions"], *requirements]} for each in terms]


def plan(terms, sku=None, zone=None, *, location="eastus2", others=(), scope=NAMED, history=(), live=None, **metadata):
    """`live` has what an API server would answer."""
    cluster = Cluster()
    for each in (*NODES, data(terms, **metadata), *others):
        cluster.add(each)
    if sku:
        cluster.disks.add(record(sku, zone, location))
    planned = Planner(cluster, scope, **live or {}).repair(cluster.get(kinds.VOLUME, "data"), history)
    return with_way_out(planned, state_of(cluster))


def commands(result):
    return [command_text(each, Flags()) for each in result.commands]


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
        ([term("eastus2", key=REGION_KEY)], (), "manual", None),
    ],
)
def test_the_cheapest_safe_action(terms, record, action, after):
    result = plan(terms, *record)
    assert (result.action, result.terms) == (action, after)


def test_a_misplaced_disk_gets_the_command_that_moves_it():
    migrate, claim = "zonefix migrate pvc/db-data -n default", aks.claim("db-data", "data")
    assert commands(plan(ONE, "Premium_LRS", "3", others=[claim])) == [f"{migrate} --sku Premium_ZRS"]
    assert commands(plan(ONE, "PremiumV2_LRS", "3", others=[claim])) == [f"{migrate} --zone eastus2-1"]
    assert "snapshot of it to eastus2" in plan(ONE, "Premium_ZRS", location="westus").reason


def test_a_misplaced_disk_with_no_claim_gets_the_steps_to_copy_it(tmp_path):
    done = from_files(tmp_path, [aks.volume("data", ONE, "Premium_LRS")], disks=[record("Premium_LRS", "3")])
    assert "az disk create --resource-group example --name data-copy" in done.stdout


def test_where_affinity_is_mutable_every_fix_is_an_edit_and_narrowing_is_warned_of():
    narrowing, widening = plan(split_terms(), "Premium_LRS", "2", live=MUTABLE), plan(ONE, "Premium_ZRS", live=MUTABLE)
    assert narrowing.action == widening.action == "edit"
    assert "race the scheduler" in narrowing.reason
    assert "race the scheduler" not in widening.reason
    assert widening.annotations == {"zonefix/disk-sku": "Premium_ZRS"}


@pytest.mark.parametrize(("zone", "status"), [("2", "skipped"), ("1", "planned")])
def test_a_record_that_an_attachment_contradicts_is_not_trusted(tmp_path, zone, status):
    attached = attachment("data", "node-eastus2-1")
    done = from_files(tmp_path, [data(None), attached], "data", "-o", "json", disks=[record("Premium_LRS", zone)])
    assert [each["status"] for each in json.loads(done.stdout)["volumes"]] == [status]


def test_a_list_that_is_not_believed_gives_no_all_clear(tmp_path):
    cut_down = {key: value for key, value in record("Premium_LRS").items() if key != "diskState"}
    done = from_files(tmp_path, [data(ONE), aks.node("non-zonal", "0")], "data", disks=[cut_down])
    assert done.returncode == 2
    assert "nothing to do as far as could be checked" in done.stdout


@pytest.mark.parametrize(("terms", "zone"), [(ONE, None), (split_terms(), None), (None, None), (ONE, "2")])
def test_taking_away_every_zone_needs_the_volume_named(terms, zone):
    others = [aks.node("non-zonal", "0")]
    unnamed, named = (plan(terms, "Premium_LRS", zone, others=others, scope=each) for each in (ALL, NAMED))
    assert (unnamed.status, commands(unnamed), named.status) == ("skipped", ["zonefix repair data"], "planned")
    assert "takes away every zone" in unnamed.reason
    assert "takes away every zone" in named.reason


@pytest.mark.parametrize(
    ("earlier", "doubt"),
    [(ONE, "This reverses an earlier repair"), (None, "This may reverse an earlier repair"), (split_terms(), None)],
    ids=["widened", "not-in-the-journal", "only-merged"],
)
def test_reversing_an_earlier_repair_needs_the_volume_named(earlier, doubt):
    change = VolumeChange(
        "first", RepairAction.REPLACE, False, ChangeState.DONE, MERGED, {}, data(earlier), data(earlier)
    )
    options = {"history": [change] if earlier else [], "annotations": {"zonefix/repaired": "first"}}
    unnamed, named = (plan(MERGED, "Premium_LRS", "1", scope=each, **options) for each in (ALL, NAMED))
    assert (unnamed.status, named.status) == ("skipped" if doubt else "planned", "planned")
    assert doubt in named.reason if doubt else "reverse" not in named.reason


def test_a_migrations_volumes_are_left_alone():
    marks = {"zonefix/migrating": "run", "zonefix/finish": '["migrate", "pvc/db-data"]'}
    migrating = plan(split_terms(), annotations=marks)
    assert (migrating.action, commands(migrating)) == ("manual", ["zonefix migrate pvc/db-data"])
    assert plan(split_terms(), annotations={"zonefix/left-behind": "old"}).action == "none"


def test_a_terminating_volume_is_left_alone():
    assert plan(split_terms(), deletionTimestamp="2026-01-01T00:00:00Z").status == "skipped"


def test_an_old_volumes_own_zone_label_is_pointed_out():
    held = plan(MERGED, "Premium_ZRS", labels={BETA_KEY: "eastus2-1"})
    assert (held.action, commands(held)) == ("manual", [f"kubectl label pv data {BETA_KEY}-"])
    assert plan(ONE, "Premium_ZRS", labels={BETA_KEY: "eastus2-1"}).unfinished


def test_all_leaves_a_managed_volume_alone_even_for_an_edit():
    beta, helm = [term("eastus2-1", key=BETA_KEY)], {"app.kubernetes.io/managed-by": "Helm"}
    assert plan(beta, labels=helm, scope=Scope(every=True)).status == "skipped"
    assert "Change its manifest" in plan(beta, labels=helm).reason


def owned(obj, kind):
    owner = {"kind": kind, "name": "db", "controller": True}
    return {**obj, "metadata": {**obj["metadata"], "ownerReferences": [owner]}}


def stateful_set(when_scaled="Retain", replicas=1):
    spec = {"replicas": replicas, "persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled}}
    return {"kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec}


USER = aks.pod("db", "db-data", nodeName="node-eastus2-1")
REPLICA = owned(USER, "StatefulSet")
EPHEMERAL = aks.pod("db", nodeName="node-eastus2-1", volumes=[{"name": "data", "ephemeral": {}}])
EVICT = "zonefix repair data --replace --evict"


@pytest.mark.parametrize(
    ("others", "first", "with_no_hold", "can_evict"),
    [
        ([USER], "delete pod/db", "delete pod/db", False),
        ([REPLICA, stateful_set()], "scale statefulset/db", "scale statefulset/db", True),
        ([REPLICA, stateful_set(replicas=5)], EVICT, "scale statefulset/db", True),
        ([REPLICA, owned(aks.pod("db-1"), "StatefulSet"), stateful_set()], EVICT, "scale statefulset/db", True),
        ([REPLICA, stateful_set("Delete")], EVICT, "patch statefulset/db", True),
        ([REPLICA], EVICT, "patch statefulset/db", True),
        ([REPLICA, owned(stateful_set(), "Postgres")], EVICT, "get postgres/db", True),
        ([owned(USER, "Job")], "get job/db", "get job/db", False),
        ([owned(EPHEMERAL, "ReplicaSet")], None, None, False),
        ([USER, owned(aks.claim("db-data", "data"), "Pod")], None, None, False),
        ([REPLICA, owned(aks.claim("db-data", "data"), "Pod")], None, None, False),
    ],
)
def test_the_way_to_free_a_volume_never_takes_a_claim_or_a_quorum_with_it(others, first, with_no_hold, can_evict):
    for options, expected in (({}, first), ({"scope": EVICTING, "live": NO_HOLD}, with_no_hold)):
        result = plan(split_terms(), others=others, **options)
        assert result.status == "skipped"
        assert [expected in each for each in commands(result)] == ([True] if expected else [])
    evicting = plan(split_terms(), others=others, scope=EVICTING)
    assert (evicting.status, evicting.evicts) == (("planned", ("db",)) if can_evict else ("skipped", ()))


def labelled(key, value):
    return {**stateful_set(), "metadata": {"name": "db", "labels": {key: value}}}


AUTOSCALER = {
    "kind": "HorizontalPodAutoscaler",
    "metadata": {"name": "db"},
    "spec": {"scaleTargetRef": {"kind": "StatefulSet", "name": "db"}},
}
ARGO_CD = labelled("argocd.argoproj.io/instance", "store")
KEDA = owned(AUTOSCALER, "ScaledObject")
SCALE = "kubectl -n default scale statefulset/db --replicas=0"


@pytest.mark.parametrize(
    ("others", "first", "words", "by_hand"),
    [
        ([labelled("app.kubernetes.io/managed-by", "Helm"), AUTOSCALER], SCALE, "", [SCALE]),
        ([ARGO_CD], EVICT, "pause Argo CD application store, which", [SCALE]),
        ([labelled("kustomize.toolkit.fluxcd.io/name", "store")], EVICT, "pause Flux Kustomization store,", [SCALE]),
        ([stateful_set(), KEDA], EVICT, "pause ScaledObject db, which", [SCALE]),
        ([ARGO_CD, KEDA], EVICT, "pause Argo CD application store and ScaledObject db,", [SCALE]),
        ([labelled("kubernetes.azure.com/managedby", "aks")], EVICT, "AKS owns statefulset/db", []),
    ],
)
def test_advice_to_scale_down_names_whoever_would_scale_up_again(others, first, words, by_hand):
    others = [REPLICA, *others]
    assert commands(plan(split_terms(), others=others)) == [first]
    unheld = plan(split_terms(), others=others, scope=EVICTING, live=NO_HOLD)
    assert (commands(unheld), (words or "; scale down first") in unheld.reason) == (by_hand, True)

    cluster = Cluster()
    for each in others:
        cluster.add(each)
    (for_migrating,) = stopping(cluster, users_of(cluster, "default", "db-data")).steps
    assert (commands(for_migrating), (words or "pause whatever") in for_migrating.advice) == (by_hand, True)


def test_no_pod_is_evicted_for_a_volume_that_could_not_be_replaced_anyway():
    dependant = aks.claim("other", "elsewhere", "shop")
    dependant["metadata"]["ownerReferences"] = [{"kind": "PersistentVolume", "name": "data"}]
    result = plan(split_terms(), others=[REPLICA, dependant], scope=EVICTING)
    assert (result.status, result.evicts) == ("skipped", ())
    assert "it owns claim shop/other" in result.reason


def test_volumes_that_share_a_pod_are_freed_together():
    users = {"a": ("one",), "free": (), "b": ("two",), "c": ("three",), "d": ("one", "two"), "e": ("two",)}
    plans = [RepairPlan(name, "replace", "planned", "", evicts=pods) for name, pods in users.items()]
    assert [[each.name for each in batch] for batch in by_replica(plans)] == [["a", "b", "d", "e"], ["free"], ["c"]]


def test_plans_are_grouped_by_workload_and_show_claims(tmp_path):
    objects = [stateful_set(replicas=2), REPLICA]
    objects[0]["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "log"}}]
    for volume, claim in (("a", "db-data"), ("b", "unused"), ("c", "log-db-7")):
        objects += [aks.volume(volume, split_terms(), claimRef={"namespace": "default", "name": claim})]
        objects += [aks.claim(claim, volume)]

    lines = from_files(tmp_path, objects).stdout.splitlines()
    assert [line for line in lines if "default/" in line or "(" in line] == [
        "StatefulSet default/db",
        "  a  replace (skipped)",
        "    claim:  default/db-data",
        "  c  replace (planned)",
        "    claim:  default/log-db-7",
        "b  replace (planned)",
        "  claim:  default/unused",
    ]
    first, second = json.loads(from_files(tmp_path, objects, "statefulset/db", "-o", "json").stdout)["volumes"]
    assert (first["claim"], first["workload"], second["name"]) == (
        "db-data",
        {"kind": "StatefulSet", "name": "db"},
        "c",
    )
    assert (first["commands"], second["commands"]) == (["zonefix repair a --replace --evict --from cluster.json"], [])


def test_advice_keeps_the_journal(tmp_path):
    done = from_files(tmp_path, [data(split_terms()), REPLICA], "--journal", "mine")
    assert "zonefix repair data --replace --journal mine --evict" in done.stdout


def test_a_claim_whose_volume_is_missing_is_not_called_fine(tmp_path):
    done = from_files(tmp_path, [data(ONE), aks.claim("lost", "gone")], "pvc/lost")
    assert (done.returncode, "its volume gone is missing" in done.stdout) == (1, True)


def test_a_name_cannot_become_a_command(tmp_path):
    pod = aks.pod("x: kubectl delete ns prod", nodeName="node-eastus2-1", volumes=USER["spec"]["volumes"])
    done = from_files(tmp_path, [data(split_terms()), pod], "-o", "json")
    assert json.loads(done.stdout)["volumes"][0]["commands"] == [
        "kubectl -n default delete 'pod/x: kubectl delete ns prod'"
    ]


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
