import json
from collections import Counter

import pytest

from tools import aks
from tools.control_plane import collection_path
from tools.local_webhook import installed
from tools.processes import wait_for
from zonefix_core import offline
from zonefix_core.policy import Policy
from zonefix_core.samples import pod, required, term, zone_spread

FIXES = {"ZONEFIX_RULES": "pod-spread-nonzonal=fix,pod-node-name=fix"}
NODE = "aks-eastus2-1"


@pytest.fixture(scope="module", autouse=True)
def server(plane):
    for zone in aks.ZONES:
        plane.create(aks.node(f"aks-{zone}", zone, {"kubernetes.io/hostname": f"host-{zone}"}))
    plane.create(aks.node("system", "0", taints=[{"key": "CriticalAddonsOnly", "effect": "NoSchedule"}]))
    plane.create(aks.namespace("fixed", {"zonefix/pods": "enabled"}))
    with installed(plane, FIXES) as started:
        yield started


def deployment(name, namespace, replicas, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(**spec)["spec"]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template},
    }


def pods_of(plane, namespace, app):
    return plane.request("GET", f"/api/v1/namespaces/{namespace}/pods?labelSelector=app={app}")["items"]


def judged(pods, count):
    """The pods, once the scheduler has placed or refused each of them."""
    return len(pods) == count and all(each["status"].get("conditions") for each in pods) and pods


@pytest.mark.parametrize(("namespace", "per_zone"), [("default", [1, 1, 1]), ("fixed", [2, 3, 3])])
def test_a_tainted_non_zonal_node_stalls_a_spread_unless_it_is_fixed(plane, namespace, per_zone):
    plane.create(deployment("web", namespace, 8, topologySpreadConstraints=[zone_spread()]))
    pods = wait_for(lambda: judged(pods_of(plane, namespace, "web"), 8), "the scheduler")
    placed = Counter(each["spec"]["nodeName"] for each in pods if "nodeName" in each["spec"])
    assert sorted(placed.values()) == per_zone
    assert "system" not in placed


def test_a_pinned_pod_waits_out_disk_pressure_and_then_lands_on_its_node(plane):
    node = aks.node(NODE, aks.ZONES[0])
    plane.patch(node, {"spec": {"taints": [{"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}]}})

    # The scheduler has seen the taint once it refuses a pod for it.
    def is_refused():
        canary = plane.create(pod({"name": None, "generateName": "canary-", "namespace": "fixed"}, nodeName=NODE))
        return "nodeName" not in wait_for(lambda: judged([plane.get(canary)], 1), "the scheduler")[0]["spec"]

    wait_for(is_refused, "the taint to take effect")
    plane.create(deployment("pinned", "fixed", 1, nodeName=NODE))
    (waiting,) = wait_for(lambda: judged(pods_of(plane, "fixed", "pinned"), 1), "the scheduler")
    assert "nodeName" not in waiting["spec"]
    assert waiting["status"]["phase"] == "Pending"
    assert waiting["status"]["conditions"][0]["reason"] == "Unschedulable"

    plane.patch(node, {"spec": {"taints": None}})
    assert (
        wait_for(
            lambda: plane.get(aks.pod(waiting["metadata"]["name"], namespace="fixed"))["spec"].get("nodeName"),
            "the pod",
        )
        == NODE
    )
    assert len(pods_of(plane, "fixed", "pinned")) == 1


@pytest.mark.parametrize(("system", "lands_on"), [("linux", NODE), ("windows", None)])
def test_a_pinned_pods_own_terms_still_hold(plane, system, lands_on):
    own = required(term(system, key="kubernetes.io/os"), {})
    created = plane.create(aks.pod(system, namespace="fixed", nodeName=NODE, affinity=own))
    assert "nodeName" not in created["spec"]
    (result,) = wait_for(lambda: judged([plane.get(created)], 1), "the scheduler")
    assert result["spec"].get("nodeName") == lands_on


def test_a_gated_pods_controller_can_still_give_it_an_affinity(plane):
    gates = [{"name": "example.com/quota"}]
    spread = zone_spread(labelSelector={"matchLabels": {"app": "gated"}})
    gated = aks.pod("gated", namespace="fixed", topologySpreadConstraints=[spread], schedulingGates=gates)
    reply = plane.send("POST", collection_path(gated), gated)
    assert "zonefix pod-spread-nonzonal" in reply.headers["Warning"]

    chosen = required(term("linux", key="kubernetes.io/os"))
    released = plane.patch(gated, {"spec": {"affinity": chosen, "schedulingGates": None}})
    assert released["spec"]["affinity"] == chosen
    assert wait_for(lambda: plane.get(gated)["spec"].get("nodeName"), "the scheduler")


@pytest.mark.parametrize(("app", "selector"), [("none", None), ("empty", {}), ("other", {"matchLabels": {"app": "x"}})])
def test_a_spread_that_selects_nothing_holds_no_replica_back(plane, app, selector):
    # Counting its own pods, it would stall at three on the tainted node's account, as above.
    workload = deployment(app, "default", 4, topologySpreadConstraints=[zone_spread(labelSelector=selector)])
    assert "spread-selects-nothing" in [rule.id for rule, _ in offline.findings(workload, Policy())]
    plane.create(workload)
    pods = wait_for(lambda: judged(pods_of(plane, "default", app), 4), "the scheduler")
    assert all("nodeName" in each["spec"] for each in pods)


def test_a_real_kubectl_debug_pod_is_untouched(plane):
    plane.kubectl("debug", "node/system", "-n", "fixed", "--image=busybox", "--profile=general")
    pods = json.loads(plane.kubectl("get", "pods", "-n", "fixed", "-o", "json"))["items"]
    (debugger,) = [each for each in pods if each["metadata"]["name"].startswith("node-debugger")]
    assert debugger["spec"]["nodeName"] == "system"
    assert "affinity" not in debugger["spec"]
    assert "zonefix/fixed" not in debugger["metadata"].get("annotations", {})
