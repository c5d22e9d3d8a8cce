"""What every command says of a zone that is down, shifted, or back."""

import json
import re

import pytest

from tests.cluster.commands import run_json
from tests.cluster.objects import NOON, disruption_budget, minutes_past
from tests.cluster.world import MERGED, NODES, Z1, Z2, Z3, World, owned_by, spread
from tests.in_process import zonefix
from tests.simulate.drilling import result_of
from tools import aks
from tools.control_plane import control_plane
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.outlook import Outlook
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.outages import OUT_OF_SERVICE, SHUTDOWN, zones_down, zones_in_doubt
from zonefix_cluster.snapshot.shifts import RECORD, Mark, ShiftRecord
from zonefix_core.edits import apply_edits
from zonefix_core.samples import term
from zonefix_core.shift import shift_edits
from zonefix_core.zones import STANDARD_KEY

TAINT = {"key": OUT_OF_SERVICE, "value": "nodeshutdown", "effect": "NoExecute"}
UNDO = f"zonefix shift {Z3} --undo --apply"
NAMED = ' --context "${CONTEXT:?}"'  # What a write gets if it was planned on a file.
IN_ZONE_3 = ("system-3", "apps-3")
COMMANDS = [
    ["explain"],
    ["scan"],
    ["drill"],
    ["drill", Z1, "--details"],
    ["what-if", "--upgrade-pool", "apps"],
    ["plan"],
    ["repair"],
    ["rebalance"],
    ["migrate", "statefulset/db", "-n", "shop", "--zone", Z1],
]


def pools(*records):
    return {"name": "prod", "resourceGroup": "prod", "location": "eastus2", "agentPoolProfiles": list(records)}


def apps_pool(**fields):
    scaling = {"enableAutoScaling": True, "count": 3, "minCount": 3, "maxCount": 9}
    return {"name": "apps", "vmSize": "Standard_D4s_v5", "availabilityZones": ["1", "2", "3"], **scaling, **fields}


def outage():
    world = World()
    for node in IN_ZONE_3:
        world.kill(node)
    return world


def stranded(world, name, terms, sku):
    world.stateful_set(name, [("apps-3", terms)], sku)
    world.get("Pod", f"{name}-0")["metadata"]["deletionTimestamp"] = NOON


def busy_outage():
    world = outage()
    stranded(world, "db", [term(Z3)], "Premium_LRS")
    stranded(world, "queue", MERGED, "Premium_ZRS")
    world.stateful_set("cache", [(None, [term(Z3)])])
    world.deployment("web", ["apps-1", "apps-2", None], topologySpreadConstraints=spread("web"))
    return world


def shift(world, *marks):
    record = ShiftRecord(version=1, zone=Z3, since=NOON, added=(Mark.CORDON, *marks))
    for name in IN_ZONE_3:
        node = world.get("Node", name)
        node["metadata"]["annotations"] = {RECORD: record.as_text()}
        node["spec"]["unschedulable"] = True


def admitted_during_shift(world, name):
    pod = world.get("Pod", name)
    node = pod["spec"].pop("nodeName", None)
    pod.update(apply_edits(pod, shift_edits(pod, Z3, is_tied=False))[0])
    pod["spec"].update({"nodeName": node} if node else {})


def switch_off(world, name):
    world.kill(name)
    world.get("Node", name)["spec"]["taints"].append({"key": SHUTDOWN, "effect": "NoSchedule"})


def printed(world, folder, *arguments):
    return zonefix(*arguments, "--from", world.write(folder / "cluster.json"))


def findings(world, folder, rule):
    return [each for each in run_json(world, folder, "scan")[1]["findings"] if each["rule"] == rule]


@pytest.mark.parametrize(
    ("dead", "down", "in_doubt"),
    [
        (["apps-3"], [], []),
        (["apps-3", "system-3"], [Z3], []),
        (["apps-3", "system-3", "apps-2", "system-2"], [Z2, Z3], []),
        ([f"{pool}-{zone}" for pool in ("apps", "system") for zone in "123"], [], [Z1, Z2, Z3]),
    ],
)
def test_a_zone_is_down_if_most_of_its_nodes_are_and_another_zone_is_up(dead, down, in_doubt):
    world = World()
    for node in dead:
        world.kill(node)
    assert (zones_down(world.cluster()), list(zones_in_doubt(world.cluster()))) == (down, in_doubt)


def test_nodes_that_report_their_own_fault_are_no_outage():
    world = World()
    for node in IN_ZONE_3:
        world.kill(node, "False")
    assert zones_down(world.cluster()) == []


@pytest.mark.parametrize(
    ("record", "has_pods", "down", "in_doubt"),
    [
        (apps_pool(scaleDownMode="Deallocate"), False, [], []),
        (apps_pool(scaleDownMode="Deallocate"), True, [Z3], []),
        (apps_pool(scaleDownMode="Delete"), False, [Z3], []),
        (apps_pool(), False, [Z3], []),
        (None, False, [], [Z3]),
    ],
)
def test_nodes_that_a_scale_down_deallocated_do_not_count(record, has_pods, down, in_doubt):
    world = World()
    world.aks = record and pools(record)
    for name in ("off-1", "off-2", "off-3"):
        world.node(name, Z3, {"agentpool": "apps"})
        switch_off(world, name)
        world.pod(
            f"on-{name}", on=name, metadata={"ownerReferences": owned_by("Job" if has_pods else "DaemonSet", "a")}
        )
    assert (zones_down(world.cluster()), list(zones_in_doubt(world.cluster()))) == (down, in_doubt)


def test_a_zone_that_is_switched_off_stays_down_once_its_pods_have_gone():
    world = World()
    for node in IN_ZONE_3:
        switch_off(world, node)
    assert zones_down(world.cluster()) == [Z3]


def test_a_zone_whose_only_node_is_dead_may_be_down(tmp_path):
    world = World()
    world.objects.remove(world.get("Node", "system-3"))
    world.kill("apps-3")
    assert printed(world, tmp_path, "explain").stdout.startswith(f"{Z3} may be down: its only node is unreachable")
    report = run_json(world, tmp_path, "report")[1]
    assert (report["zones_down"], report["verdict"]["meets_objectives"]) == ([], False)


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_every_command_opens_with_the_zone_and_advises_nothing_there(command, tmp_path):
    world = busy_outage()
    (record := tmp_path / "aks.json").write_text(json.dumps(pools(apps_pool())))
    text = printed(world, tmp_path, *command, "--aks", record).stdout
    assert text.startswith(f"{Z3} is down: 2 of its 2 nodes are unreachable.")
    document = run_json(world, tmp_path, *command, "--aks", record)[1]
    assert document["zones_down"] == [Z3]
    assert not re.search(f"--zones [0-9 ]*3|--zone {Z3}|zonefix migrate pvc", text + json.dumps(document))


@pytest.mark.parametrize("arguments", [["report"], ["report", "-o", "markdown"], ["plan", "-o", "markdown"]])
def test_a_page_says_it_before_its_verdict(arguments, tmp_path):
    done = printed(outage(), tmp_path, *arguments)
    assert done.returncode == 1
    assert done.stdout.index(f"{Z3} is down: 2 of") < done.stdout.index("See to")
    assert "Yes," not in done.stdout


def test_explain_opens_with_what_a_shift_brings_back_and_what_waits(tmp_path):
    text = " ".join(printed(busy_outage(), tmp_path, "explain").stdout.split())
    assert "Down shop/statefulset/cache (0/1), shop/statefulset/db (0/1), shop/statefulset/queue (0/1)." in text
    assert "With shift --apply --evict --out-of-service: shop/statefulset/queue." in text
    assert "shop/statefulset/db: its disk is only in this zone" in text.partition("Waits")[2]
    assert f"zonefix shift {Z3} --apply --evict --out-of-service --azure" in text


@pytest.mark.parametrize(("proven_off", "proof"), [(0, " --azure"), (1, " --azure"), (2, "")])
def test_explain_and_shift_ask_azure_only_about_nodes_that_are_not_proven_off(proven_off, proof, tmp_path):
    world = busy_outage()
    for name in IN_ZONE_3[:proven_off]:
        world.get("Node", name)["spec"]["taints"].append({"key": SHUTDOWN, "effect": "NoSchedule"})
    command = f"zonefix shift {Z3} --apply --evict --out-of-service{proof}{NAMED}"
    assert f"{command}\n" in printed(world, tmp_path, "explain").stdout
    assert run_json(world, tmp_path, "shift", Z3)[1]["next"] == command


def test_explain_and_shift_both_evict_from_a_node_that_has_survived(tmp_path):
    world = outage()
    world.node("apps-4", Z3, {"agentpool": "apps"}, unschedulable=True)
    for node in (each for each in world.objects if each["kind"] == "Node"):
        node["status"]["nodeInfo"] = {"kubeletVersion": "v1.36.0"}  # It takes a policy.
    world.deployment("web", ["apps-1", "apps-2", None], topologySpreadConstraints=spread("web"))
    world.deployment("api", ["apps-1", "apps-4"])
    command = f"zonefix shift {Z3} --apply --evict{NAMED}"
    assert f"{command}\n" in printed(world, tmp_path, "explain").stdout
    assert run_json(world, tmp_path, "shift", Z3)[1]["next"] == command


def test_a_pod_whose_disk_is_in_the_zone_waits_and_one_with_zrs_is_freed():
    world = busy_outage()
    world.pool(Z1, Z2, Z3)
    answers = {each.name: each for each in world.stuck()}
    for name in ("db-0", "cache-0"):
        assert (answers[name].cause, answers[name].commands, answers[name].cures) == ("zone-down", [], None)
    assert (answers["queue-0"].cause, answers["queue-0"].cures) == ("node-unreachable", True)


@pytest.mark.parametrize(
    ("dead", "command"),
    [
        (IN_ZONE_3, f"zonefix shift {Z3}"),
        (["apps-3"], f"kubectl taint node apps-3 {OUT_OF_SERVICE}=nodeshutdown:NoExecute"),
        # A shift is refused with two zones down.
        ([*IN_ZONE_3, "system-2", "apps-2"], f"kubectl taint node apps-3 {OUT_OF_SERVICE}=nodeshutdown:NoExecute"),
    ],
)
def test_a_stranded_pod_is_sent_to_the_shift_that_the_summary_gives(dead, command):
    world = World()
    for node in dead:
        world.kill(node)
    stranded(world, "queue", MERGED, "Premium_ZRS")
    (answer,) = (each for each in world.stuck() if each.name == "queue-0")
    assert (answer.commands, answer.cures) == ([command], True)


@pytest.mark.parametrize("dead", [IN_ZONE_3, ["apps-3"]])
def test_no_node_is_to_be_put_out_of_service_if_that_would_delete_a_claim(dead):
    world = World()
    for node in dead:
        world.kill(node)
    stranded(world, "queue", MERGED, "Premium_ZRS")
    world.disk("notes", MERGED, "Premium_ZRS")
    world.pod("editor", "notes", on="apps-3")
    world.get("PersistentVolumeClaim", "notes")["metadata"]["ownerReferences"] = owned_by("Pod", "editor")
    (answer,) = (each for each in world.stuck() if each.name == "queue-0")
    assert (answer.commands, answer.cures) == ([], None)
    assert "would delete its claim notes" in answer.remedy


def test_a_zrs_disk_whose_volume_names_only_the_zone_is_repaired():
    world = outage()
    world.disk("data", [term(Z3)], "Premium_ZRS", azure=("Premium_ZRS",))
    world.pod("db", "data")
    answer = world.why()
    assert (answer.cause, answer.cures) == ("zone-down", True)
    assert answer.commands[0].startswith("zonefix repair")


def test_no_autoscaler_is_promised_in_the_zone():
    world = outage()
    world.pool(Z1, Z2, Z3)
    world.deployment("app", [None], nodeSelector={STANDARD_KEY: Z3})
    state = world.state()
    assert not Outlook(Fit(state.cluster.get(kinds.POD, "app-5d9c-0", "shop"), state)).will_run
    assert world.why().cause == "zone-down"


def test_what_if_waits_for_a_disk_in_the_zone(tmp_path):
    rows = run_json(busy_outage(), tmp_path, "what-if", "--upgrade-pool", "apps")[1]["workloads"]
    assert next(each["remedy"] for each in rows if each["name"] == "db").startswith(f"wait for {Z3}")


def test_migrate_refuses_to_copy_into_the_zone(tmp_path):
    world = outage()
    world.disk("data", [term(Z1)])
    assert (
        f"a copy in {Z3}, which" in printed(world, tmp_path, "migrate", "pvc/data", "-n", "shop", "--zone", Z3).stdout
    )


def test_the_drill_of_the_zone_gives_what_is_so_now(tmp_path):
    world = outage()
    stranded(world, "queue", MERGED, "Premium_ZRS")
    world.deployment("single", ["apps-3"])
    world.deployment("web", ["apps-1", "apps-2", None], topologySpreadConstraints=spread("web"))
    status, document = run_json(world, tmp_path, "drill", Z3, "--fail-on", "down")
    rows = {each["name"]: (each["outcome"], each["service"]) for each in document["workloads"]}
    assert status == 1
    assert [rows["queue"], rows["single"], rows["web"]] == [
        ("down", "down"),
        ("moves", "down"),
        ("degraded", "survives"),
    ]


def test_a_node_that_outlasts_its_zone_serves_now_but_is_not_counted_on():
    world = outage()
    world.node("lucky", Z3, {"agentpool": "apps"})
    world.stateful_set("app", [("lucky", [term(Z3)])])
    assert [result_of(world, zone=zone).service for zone in (Z3, Z1)] == ["survives", "down"]


def test_the_drill_of_another_zone_gets_no_node_from_the_dead_one(tmp_path):
    world = outage()
    world.pool(Z1, Z3)
    world.get("Node", "apps-2")["spec"]["unschedulable"] = True
    world.deployment("app", ["apps-1"])
    assert result_of(world, zone=Z1).service == "down"
    assert printed(outage(), tmp_path, "drill", Z2).returncode == 1


def test_plan_says_to_shift_first_and_then_to_undo(tmp_path):
    world = busy_outage()
    status, plan = run_json(world, tmp_path, "plan")
    assert (status, [each["title"] for each in plan["steps"]]) == (1, [f"shift out of {Z3}"])
    shift(world := World())
    assert [each["commands"] for each in run_json(world, tmp_path, "plan")[1]["steps"]] == [[UNDO + NAMED]]


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_taint_that_is_left_is_named_with_its_removal(is_ours, tmp_path):
    world = World()
    world.stateful_set("db", [(None, [term(Z3)])])
    world.get("Node", "apps-3")["spec"]["taints"] = [TAINT]
    if is_ours:
        shift(world, Mark.OUT_OF_SERVICE)
    removal = UNDO if is_ours else f"kubectl taint node apps-3 {OUT_OF_SERVICE}-"
    assert (world.why().commands, world.why().cures) == ([removal], True)
    assert [removal + NAMED * is_ours] in [each["commands"] for each in findings(world, tmp_path, "shift-active")]


def test_a_pod_that_a_shift_s_cordon_holds_gets_the_undo():
    world = World()
    world.deployment("web", ["apps-1", "apps-2", None], topologySpreadConstraints=spread("web"))
    shift(world)
    assert (world.why().cause, world.why().commands, world.why().cures) == ("held-by-shift", [UNDO], True)


@pytest.mark.parametrize("is_over", [True, False])
def test_a_pod_that_a_shift_s_affinity_holds_gets_the_undo(is_over):
    world = World()
    world.stateful_set("db", [(None, [term(Z3)])])
    admitted_during_shift(world, "db-0")
    if not is_over:
        shift(world)
    assert (world.why().cause, world.why().commands, world.why().cures) == ("held-by-shift", [UNDO], True)


def test_a_damaged_record_is_named_and_its_cordon_left_alone(tmp_path):
    world = World()
    world.stateful_set("db", [(None, [term(Z3)])])
    shift(world)
    world.get("Node", "apps-3")["metadata"]["annotations"][RECORD] = "{"
    for node in ("apps-2", "system-2"):
        world.kill(node)
    for command in ("explain", "scan", "drill", "plan", "report"):
        done = printed(world, tmp_path, command)
        assert f"{RECORD} of Node apps-3 is damaged" in done.stderr
        assert f"{Z2} is down" in done.stdout
        assert "uncordon" not in done.stdout


def test_once_a_shift_is_over_a_replacement_has_no_affinity():
    world = World()
    world.get("Node", "apps-2")["spec"]["unschedulable"] = True
    world.deployment("app", ["apps-1"])
    admitted_during_shift(world, "app-5d9c-0")
    assert result_of(world, zone=Z1).outcome == "moves"
    shift(world)
    world.get("Node", "apps-3")["spec"]["unschedulable"] = False
    assert result_of(world, zone=Z1).outcome == "down"


def test_scan_gives_a_shift_s_age(tmp_path):
    world = World()
    shift(world)
    world.pod("newest", on="apps-1", metadata={"creationTimestamp": minutes_past(40)})
    (finding,) = findings(world, tmp_path, "shift-active")
    assert "for 40 minutes" in finding["message"]


def test_replicas_that_a_shift_piled_up_are_unbalanced_only_once_it_is_over(tmp_path):
    world = World()
    world.deployment("web", [*NODES[:2], "apps-1"], topologySpreadConstraints=spread("web"))
    for number in range(3):
        admitted_during_shift(world, f"web-5d9c-{number}")
    (finding,) = findings(world, tmp_path, "workload-unbalanced")
    assert finding["commands"][0].startswith("zonefix rebalance deployment/web -n shop")
    shift(world)
    assert findings(world, tmp_path, "workload-unbalanced") == []


@pytest.mark.control_plane
def test_a_live_explain_reads_the_budgets_that_its_summary_rests_on():
    world = outage()
    world.deployment("web", NODES)
    budget = world.add(disruption_budget("web", maxUnavailable=0))
    world.drop("Deployment", "ReplicaSet")
    with control_plane(scheduler=False, controllers=False) as plane:
        plane.create(aks.namespace("shop"))
        for each in world.objects:
            plane.create(each)
            if each["kind"] in ("Node", "Pod"):
                plane.patch(each, {"status": each["status"]}, "status")
        guarded = zonefix("explain", "--kubeconfig", plane.kubeconfig).stdout
        plane.delete(budget)
        free = zonefix("explain", "--kubeconfig", plane.kubeconfig).stdout
    assert guarded.startswith(f"{Z3} is down")
    assert "With shift --apply --evict --out-of-service: shop/deployment/web." in guarded
    assert "With shift --apply --evict: shop/deployment/web." in free
