"""The model and the real kube-scheduler, on the same random clusters."""

import copy

from tests.cluster import live
from tests.scheduling.random_cluster import CLASSES, PROBES, RandomCluster
from tools import aks
from tools.processes import wait_for
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.kinds.claim import SELECTED_NODE
from zonefix_cluster.snapshot.objects import name_of, namespace_of
from zonefix_cluster.snapshot.pod_volumes import Source
from zonefix_core import samples
from zonefix_core.documents import dig
from zonefix_core.selectors import HOSTNAME_KEY

CLUSTERS = 200


def pin_to(node, namespace):
    """A volume that holds a pod to one node. Unlike node affinity, it doesn't change what a spread counts."""
    name = f"only-{name_of(node)}"
    terms = [samples.term(name_of(node), key=HOSTNAME_KEY)]
    return [aks.volume(name, terms, claimRef={"namespace": namespace, "name": name}), aks.claim(name, name, namespace)]


def pinned(probe, node):
    pod = copy.deepcopy(probe)
    pod["spec"].setdefault("volumes", []).append(
        {"name": "pin", "persistentVolumeClaim": {"claimName": f"only-{node}"}}
    )
    return pod


def schedule(plane, pods, index):
    """The node that each pod gets, or None, by its namespace. The pods are gone again afterwards."""

    def decided():
        # With no provisioner the pod of an unbound claim is never bound, but the claim shows the choice.
        chosen = {}
        for pod in live.listing(plane, "pods", f"?fieldSelector=metadata.name=probe-{index}"):
            if pod["spec"].get("nodeName") or live.is_refused(pod):
                chosen[namespace_of(pod)] = pod["spec"].get("nodeName")
        for claim in live.listing(plane, "persistentvolumeclaims", "?labelSelector=unbound"):
            node = dig(claim, "metadata", "annotations", SELECTED_NODE)
            if node and name_of(claim).startswith(f"data-{index}-"):
                chosen.setdefault(namespace_of(claim), node)
        return chosen if chosen.keys() >= set(map(namespace_of, pods)) else None

    stored = live.in_parallel(plane.create, pods)
    chosen = wait_for(decided, "the scheduler", timeout=300)
    live.in_parallel(plane.delete, stored)
    return chosen


def build(plane, clusters):
    for name, terms in CLASSES.items():
        topologies = [samples.topology(*zones) for zones in terms]
        plane.create(samples.storage_class(metadata={"name": name}, allowedTopologies=topologies))
    live.in_parallel(plane.create, [aks.namespace(each.name) for each in clusters])

    def create(cluster):
        pins = [each for node in cluster.nodes for each in pin_to(node, cluster.name)]
        for each in (*cluster.nodes, *cluster.storage, *pins, *cluster.residents):
            plane.create(each)

    live.in_parallel(create, clusters)
    live.let_scheduler_catch_up(plane, "marker")


def test_the_model_agrees_with_the_scheduler_on_every_random_cluster(plane):
    clusters = [RandomCluster(number) for number in range(CLUSTERS)]
    build(plane, clusters)
    stored = live.read(plane)
    states = [state_of(cluster.alone(stored)) for cluster in clusters]

    disagreements, scheduled, confirmed = [], 0, 0
    for index in range(PROBES):
        chosen = schedule(plane, [each.probes[index] for each in clusters], index)
        untried = {}  # The other nodes that the model allows. The scheduler must accept each of those too.
        for cluster, state in zip(clusters, states, strict=True):
            fit = Fit(kinds.POD.read(cluster.probes[index]), state)
            allowed = [node.name for node in state.nodes.each(fit.schedulable)]
            node = chosen[cluster.name]
            if node not in (allowed or [None]):
                disagreements.append((cluster.name, index, node, allowed))
            scheduled += node is not None
            # The scheduler's first choice stays on an unbound claim, so such a pod can't be tried again.
            if all(volume.source is Source.VOLUME for volume in fit.info.volumes.found):
                untried[cluster] = [each for each in allowed if each != node]
        while wanted := {cluster: nodes.pop() for cluster, nodes in untried.items() if nodes}:
            chosen = schedule(plane, [pinned(cluster.probes[index], node) for cluster, node in wanted.items()], index)
            disagreements += [(each.name, index, node) for each, node in wanted.items() if chosen[each.name] != node]
            confirmed += len(wanted)
    assert disagreements == []
    assert 0.3 < scheduled / (CLUSTERS * PROBES) < 0.7  # Or one answer would pass for both.
    assert confirmed > CLUSTERS
