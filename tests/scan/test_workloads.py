"""Which workloads are judged, and the advice for those whose disks must move."""

import pytest

from tests.cluster.commands import printed_commands
from tests.cluster.objects import pod_autoscaler
from tests.cluster.world import CRITICAL, NODES, Z1, Z2, Z3, World, apart, owned_by, spread
from tests.scan.scanning import advice, found, scanned
from zonefix_cluster.operations.migrate import marks
from zonefix_core import samples
from zonefix_core.samples import term
from zonefix_core.zones import BETA_KEY, STANDARD_KEY

BAD_ZONE = {"nodeSelector": {STANDARD_KEY: "1"}}


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController"])
def test_a_template_is_judged_before_it_has_a_pod(kind):
    world = World()
    controller = world.workload(kind, "web", **BAD_ZONE)
    if kind == "ReplicationController":
        controller["apiVersion"] = "v1"
    assert found(world, "zone-value-invalid")["web"].kind == kind


def test_jobs_bare_pods_and_operators_pods_are_judged():
    world = World()
    cron_job = world.workload("CronJob", "nightly", **BAD_ZONE)
    cron_job |= {"apiVersion": "batch/v1", "spec": {"jobTemplate": {"spec": cron_job["spec"]}}}
    for name in ("running", "over", "not-started"):
        world.workload("Job", name, **BAD_ZONE)
    world.get("Job", "over")["status"] = {"succeeded": 1}
    world.pod("running-0", metadata={"ownerReferences": owned_by("Job", "running")}, **BAD_ZONE)
    world.pod("bare", **BAD_ZONE)
    world.pod("kafka-0", metadata={"ownerReferences": owned_by("StrimziPodSet", "kafka")}, **BAD_ZONE)
    assert {name: each.kind for name, each in found(world, "zone-value-invalid").items()} == {
        "nightly": "CronJob",
        "running": "Job",
        "not-started": "Job",
        "bare": "Pod",
        "kafka": "StrimziPodSet",
    }


@pytest.mark.parametrize("without", [(), ("Deployment", "ReplicaSet")])
@pytest.mark.parametrize(("most", "advised"), [(None, False), (1, False), (5, True)])
def test_one_replica_needs_no_spread_advice_unless_something_may_scale_it(without, most, advised):
    world = World()
    world.node("regional", "0", taints=[CRITICAL])
    for name, when in (("hard", "DoNotSchedule"), ("soft", "ScheduleAnyway")):
        world.deployment(name, ["apps-1"], topologySpreadConstraints=spread(name, when))["spec"]["replicas"] = 1
        if most:
            world.add(pod_autoscaler(name, most))
    world.drop(*without)
    rules = {each.rule for each in scanned(world).findings if each.namespace}
    about_spreads = {"pod-spread-nonzonal", "pod-spread-dead-zone", "spread-phantom-zone", "pod-spread-weak"}
    assert rules == (about_spreads if advised else set())


def test_the_rules_that_need_a_claim_and_its_class_see_the_clusters():
    world = World()
    world.disk("data", [term(Z1)])
    mounts = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    world.deployment("app", ["apps-1"], volumes=mounts)["spec"]["replicas"] = 1
    world.unbound("shared", "premium-lrs")["spec"]["accessModes"] = ["ReadWriteMany"]
    assert {each.rule: each.name for each in scanned(world).findings if each.namespace} == {
        "rollout-holds-disk": "app",
        "claim-rwx-disk": "shared",
    }


def test_a_stale_key_is_reported_once():
    world = World()
    world.disk("disk", [term(Z1, key=BETA_KEY)])
    world.disk("other", [term(Z1, key=BETA_KEY)])["spec"]["csi"]["driver"] = "example.com/local"
    assert (list(found(world, "pv-stale-key")), list(found(world, "zone-key-unknown"))) == (["pv-disk"], ["pv-other"])


@pytest.mark.parametrize("sku", ["Premium_LRS", "PremiumV2_LRS"])
def test_replicas_in_one_zone_get_the_commands_that_move_their_disks(sku):
    world = World()
    world.stateful_set("db", [("apps-1", [term(Z1)])] * 3, sku)
    assert printed_commands(found(world, "workload-one-zone")["db"].remedy) == [
        f"zonefix migrate pvc/data-db-{number} -n shop --zone {zone}" for number, zone in ((1, Z2), (2, Z3))
    ]


def test_a_disk_that_no_node_reaches_gets_the_command_that_moves_it():
    world = World()
    world.disk("data", [term("")], azure=("Premium_LRS",))
    assert printed_commands(found(world, "pv-no-node")["pv-data"].remedy) == [
        "zonefix migrate pvc/data -n shop --sku Premium_ZRS"
    ]


def test_a_disk_that_a_migration_left_is_only_a_leftover():
    world = World()
    world.disk("data", [term("")], annotations={marks.LEFT: "old"})["status"]["phase"] = "Released"
    assert [each.rule for each in scanned(world).findings if each.name == "pv-data"] == ["migration-leftover"]


def test_a_workload_that_needs_its_non_zonal_node_is_not_told_to_leave_it():
    world = World([Z1, Z2])
    world.node("regional", "0")
    rules = {"topologySpreadConstraints": spread("web"), "affinity": apart("web")}
    world.deployment("web", ["apps-1", "apps-2", "regional"], **rules)
    finding = found(world, "pod-spread-nonzonal")["web"]
    assert not printed_commands(finding.remedy)
    assert "pod web-5d9c-2 would find no place" in advice(finding)


@pytest.mark.parametrize("cured", [3, 2])
def test_a_template_whose_pods_the_webhook_has_cured_is_told_from_one_whose_pods_are_at_risk(cured):
    world = World()
    world.node("regional", "0")
    world.deployment("web", NODES, topologySpreadConstraints=spread("web"))
    real_zones = {"key": STANDARD_KEY, "operator": "NotIn", "values": ["", "0", "1", "2", "3", "4"]}
    for number in range(cured):
        world.get("Pod", f"web-5d9c-{number}")["spec"]["affinity"] = samples.required(
            {"matchExpressions": [real_zones]}
        )
    assert ("its present pods are safe" in found(world, "pod-spread-nonzonal")["web"].message) is (cured == 3)


def test_a_patch_that_takes_the_spare_node_also_frees_the_rollout():
    world = World()
    world.node("regional", "0")
    rules = {"topologySpreadConstraints": spread("web"), "affinity": apart("web")}
    world.deployment("web", NODES, **rules)["spec"]["replicas"] = 3
    assert not found(world, "rollout-deadlock")
    assert '"maxUnavailable":1' in printed_commands(found(world, "pod-spread-nonzonal")["web"].remedy)[-1]


def test_a_blob_disk_gets_no_zone_advice():
    world = World()
    volume = samples.volume(None)
    volume["spec"] = {"azureDisk": {"diskName": "d", "diskURI": "https://example.blob.core.windows.net/vhds/d.vhd"}}
    world.add(volume)
    assert not found(world, "pv-no-affinity")
