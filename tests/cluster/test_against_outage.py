"""Drill's predictions, against what the real controllers and scheduler do when a zone fails."""

import json
import random
import time
from collections import Counter
from contextlib import suppress

from tests.cluster import live
from tests.cluster.world import CRITICAL, MERGED, Z1, Z2, Z3, apart, spread
from tools import aks
from tools.local_webhook import zonefix
from tools.processes import wait_for
from zonefix_core import samples
from zonefix_core.samples import term
from zonefix_core.zones import STANDARD_KEY

WORKLOADS = 80
POOLS = {"wide": (Z1, Z1, Z2, Z2, Z3, Z3), "small": (Z1, Z2, Z3), "two": (Z1, Z2), "one": (Z1, Z1), "far": (Z2, Z3)}
UNREACHABLE = [{"key": "node.kubernetes.io/unreachable", "effect": each} for each in ("NoSchedule", "NoExecute")]


def random_workload(number):
    """The workload, after any volumes and claims that it needs, and how many pods it has."""
    pick, name = random.Random(number).choice, f"app{number}"
    pool, replicas = pick([*POOLS, "wide", "small"]), pick([1, 2, 3, 3, 4, 5])
    spec = {"containers": [{"name": "app", "image": "app"}], "nodeSelector": {"agentpool": pool}}
    spec |= pick(
        [
            {},
            {"topologySpreadConstraints": spread(name, maxSkew=pick([1, 1, 2]))},
            {"topologySpreadConstraints": spread(name, nodeTaintsPolicy="Honor")},
            {"topologySpreadConstraints": spread(name, nodeTaintsPolicy="Honor", minDomains=3)},
            {"affinity": apart(name, pick([STANDARD_KEY, "kubernetes.io/hostname"]))},
            {"affinity": samples.required(term(*pick([[Z1], [Z1, Z2]]), key=STANDARD_KEY))},
        ]
    )
    metadata, labels = {"name": name, "namespace": "default"}, {"app": name}
    kind = pick(["Deployment"] * 4 + ["StatefulSet"] * 5 + ["Pod"])
    if kind == "Pod":
        return [samples.pod(metadata | {"labels": labels}, **spec)], 1
    body = {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": spec},
    }
    storage = []
    if kind == "StatefulSet":
        template = {"metadata": {"name": "data"}, "spec": aks.claim("data", "")["spec"]}
        body |= {"podManagementPolicy": "Parallel", "volumeClaimTemplates": [template]}
        zones, is_zrs = sorted(set(POOLS[pool])), pick([True, False])
        for replica in range(replicas):
            claim = f"data-{name}-{replica}"
            terms = pick([MERGED, samples.split_terms()]) if is_zrs else [term(zones[replica % len(zones)])]
            storage += [
                aks.volume(claim, terms, claimRef={"namespace": "default", "name": claim}),
                aks.claim(claim, claim),
            ]
    return [*storage, {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": body}], replicas


def running(plane, expected):
    """How many pods of each workload have a node, once all exist and the scheduler has tried each."""
    pods = live.listing(plane, "pods")
    if len(pods) == expected and all(pod["spec"].get("nodeName") or live.is_refused(pod) for pod in pods):
        return Counter(pod["metadata"]["labels"]["app"] for pod in pods if pod["spec"].get("nodeName"))
    return None


def settled(plane, expected):
    """The same, once it has outlasted the scheduler's first retries."""
    before = None
    while (now := wait_for(lambda: running(plane, expected), "the pods", timeout=120)) != before:
        before = now
        time.sleep(2.5)
    return now


def test_every_prediction_comes_true(plane):
    nodes = [
        aks.node(f"{pool}-{index}", zone, {"agentpool": pool})
        for pool in POOLS
        for index, zone in enumerate(POOLS[pool])
    ]
    nodes.append(aks.node("system", Z2, {"agentpool": "one"}, taints=[CRITICAL]))
    workloads = [random_workload(number) for number in range(WORKLOADS)]
    live.in_parallel(plane.create, nodes + [each for objects, _ in workloads for each in objects[:-1]])
    live.let_scheduler_catch_up(plane, "before")
    live.in_parallel(plane.create, [objects[-1] for objects, _ in workloads])
    total = sum(replicas for _, replicas in workloads)
    before = settled(plane, total)

    drilled = zonefix("drill", Z1, "-o", "json", "--kubeconfig", plane.kubeconfig)
    assert drilled.returncode == 1, drilled.stderr
    # A replica that was Pending all along may get its chance in the outage, which drill doesn't count on.
    predicted = {
        each["name"]: each
        for each in json.loads(drilled.stdout)["workloads"]
        if before[each["name"]] == each["replicas"]
    }

    failed = [each for each in nodes if each["metadata"]["labels"][STANDARD_KEY] == Z1]
    for node in failed:
        plane.patch(node, {"spec": {"taints": UNREACHABLE}})
    live.let_scheduler_catch_up(plane, "during")
    names = {each["metadata"]["name"] for each in failed}
    lost = [pod for pod in live.listing(plane, "pods") if pod["spec"].get("nodeName") in names]
    live.in_parallel(plane.delete, [pod | {"apiVersion": "v1", "kind": "Pod"} for pod in lost])
    total -= sum("ownerReferences" not in pod["metadata"] for pod in lost)

    def as_predicted():
        now = running(plane, total)
        return now and all(now[name] == each["surviving"] for name, each in predicted.items())

    with suppress(TimeoutError):  # The assertion below says more.
        wait_for(as_predicted, "the replicas to move", timeout=40)
    after, hit = settled(plane, total), {pod["metadata"]["labels"]["app"] for pod in lost}

    def outcome(name):
        if name not in hit:
            return "unaffected"
        return "moves" if after[name] == before[name] else "degraded" if after[name] else "down"

    observed = {name: (outcome(name), after[name]) for name in predicted}
    assert {name: (each["outcome"], each["surviving"]) for name, each in predicted.items()} == observed
    seen = Counter(outcome for outcome, _ in observed.values())
    assert min(seen[each] for each in ("unaffected", "moves", "degraded", "down")) >= 4
