"""Finding a node for a pod, and adding the steps that make one if there is none."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from zonefix_cluster.findings import Step
from zonefix_cluster.plan.draft import Draft, NewNodes
from zonefix_cluster.remedies.fixes import Cost
from zonefix_cluster.remedies.new_nodes import NewNode, NodeOffer, node_offers, with_new_node
from zonefix_cluster.remedies.pools import agent_pool_of
from zonefix_cluster.remedies.search import cure, refit
from zonefix_cluster.remedies.selectors import allow_step, without_keys
from zonefix_cluster.scheduling.autoscalers import cluster_autoscaler_of, karpenter_of
from zonefix_cluster.scheduling.autoscalers.agent_nodes import new_agent_node
from zonefix_cluster.scheduling.autoscalers.cluster_autoscaler import nodes_of
from zonefix_cluster.scheduling.changes import AddNode, Change, FailZone, PutAgentPool, PutObject, ReplacePod, after
from zonefix_cluster.scheduling.filters.node_affinity import NotSelected
from zonefix_cluster.scheduling.filters.taints import tolerated
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.scheduling.placing import place_among
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.agent_pools import MODE_KEY
from zonefix_cluster.snapshot.geography import NON_ZONAL
from zonefix_cluster.snapshot.kinds.pod import Pod
from zonefix_cluster.snapshot.objects import Reference, name_of
from zonefix_cluster.snapshot.pod_volumes import PodVolumes
from zonefix_core.documents import dig
from zonefix_core.zones import ZONE_KEYS

# Nobody plans to put pods on nodes that were set apart, and a disk is moved only where `proposals` decides so.
_AVOIDED = (Cost.TOLERATE, Cost.FREE_DISK, Cost.MIGRATE)


def place(pod: Pod, volumes: PodVolumes, state: State, closed: Collection[str] = ()) -> NodeInfo | None:
    """Binds a pod to a node that is in a zone, and in none of the `closed` ones."""
    nodes = state.nodes
    return place_among(Fit(pod, state, volumes), nodes.all - nodes.non_zonal - nodes.in_zones(closed))


def make_room(
    draft: Draft, pod: Pod, volumes: PodVolumes, scenario: State, workloads: Sequence[Reference]
) -> list[Step] | None:
    """Adds the steps that give a pod a place in a scenario, which may be the draft's own state, and follows them there.

    Returns the steps that edit the pod's spec, which are for the caller to follow. None if nothing would do.
    """
    if step := allow_zone_step(pod, volumes, scenario, scenario.failed_zones):
        return [step]
    # A place on a non-zonal node is none, and would make any step pass for the cure.
    zonal = after(scenario, [FailZone(NON_ZONAL)]) if scenario.nodes.non_zonal else scenario
    offers = [*_offers_of_new_pools(draft, zonal), *_sure_offers(zonal, pod)]
    # A spread that holds a pod back while every zone is up is doing its job.
    avoided = _AVOIDED if scenario.failed_zones else (*_AVOIDED, Cost.LOOSEN_SPREAD)
    found = cure(Fit(pod, zonal, volumes), offers, avoided)
    if found is None or not all(step.changes for step in found.remedy.steps):
        return None
    edits = []
    for step in found.remedy.steps:
        changes = step.changes or ()
        if isinstance(changes[0], ReplacePod):
            edits.append(step)
            continue
        if isinstance(changes[0], AddNode):
            changes = _add_nodes(draft, changes[0], workloads)
        else:
            draft.note(_subject_of(changes[0], draft.state) or step.advice, step, workloads)
        draft.node_changes += changes
        for state in {draft.state, scenario}:
            for change in changes:
                change.apply(state)
    return edits


def allow_zone_step(pod: Pod, volumes: PodVolumes, state: State, closed: Collection[str]) -> Step | None:
    """The edit for a pod that selects only `closed` zones, if it is all that the pod needs. It saves a search."""
    fit, nodes = Fit(pod, state, volumes), state.nodes
    others = [zone for zone in state.geography.zones if zone not in closed]
    usable = fit.ignoring(NotSelected) & nodes.existing & nodes.in_zones(others)
    if not usable or state.geography.allowed(fit.info.terms, others):
        return None
    usable &= nodes.selected(without_keys(fit.info.terms, ZONE_KEYS))
    step = allow_step(pod, state, nodes.first(state.capacity.least_allocated(usable))) if usable else None
    return step if step and step.changes and refit(fit, [step]).nodes & usable else None


def _sure_offers(state: State, pod: Pod) -> Iterator[NodeOffer]:
    def make(offer: NodeOffer) -> NewNode | None:
        new = offer.make()
        # Any node may get a halted autoscaler going, but one that the pod can't use is a strange thing to ask for.
        if new is None or new.node.position not in tolerated(new.state.nodes, pod["spec"].get("tolerations", [])):
            return None
        first = next(iter(new.step.changes or ()), None)
        if isinstance(first, AddNode) and first.like is None:
            pool = agent_pool_of(first.node, state)
            # One node shows nothing of a pool's zones, and one in a zone that it has is where Azure puts it.
            return (
                new._replace(alternatives=())
                if (pool.zones_are_known or len(pool.nodes) > 1) and first.node.zone in pool.zones
                else None
            )
        return new

    # The emptiest zone first, since nodes there serve whichever of the others fails.
    offers = [each for each in node_offers(state) if each.zone]
    for offer in sorted(offers, key=lambda each: len(state.nodes.by_zone[each.zone] & state.nodes.existing)):
        yield offer._replace(make=partial(make, offer))


def _offers_of_new_pools(draft: Draft, state: State) -> Iterator[NodeOffer]:
    """One more node in a pool that the plan adds anyway."""
    for entry in draft.entries.values():
        new = entry.change
        if isinstance(new, NewNodes) and new.like and new.node.zone not in state.failed_zones:
            step = Step("", changes=(AddNode(new.node, new.like),))
            yield NodeOffer(Cost.SCALE_POOL, new.node.zone, partial(with_new_node, state, step, Cost.SCALE_POOL))


def _add_nodes(draft: Draft, wanted: AddNode, workloads: Sequence[Reference]) -> tuple[Change, ...]:
    """Notes a new node. Azure fills a pool's emptiest zones first, so the others may have to get one too."""
    node, changes = wanted.node, [wanted]
    key: Hashable = "new pool", node.pool
    if wanted.like and wanted.like.is_system:  # AKS's own pods prefer a system pool, so its copy is one too.
        node = replace(node, labels={**node.labels, MODE_KEY: "system"})
        changes = [AddNode(node, wanted.like)]
    elif wanted.like is None:
        pool, nodes = agent_pool_of(node, draft.state), draft.state.nodes
        counts = Counter(each.zone for each in nodes.each(nodes_of(pool, draft.state) & nodes.existing))
        zones = [zone for zone in sorted(pool.zones) for _ in range(counts[zone], counts[node.zone] + 1)]
        key, changes = (
            ("nodes", pool.name, pool.vm_size),
            [AddNode(new_agent_node(draft.state.cluster, pool, zone)) for zone in zones],
        )
    earlier = draft.entries[key].change if key in draft.entries else None
    number = len(changes) + (earlier.number if isinstance(earlier, NewNodes) else 0)
    draft.note(key, NewNodes(node, wanted.like, number), workloads)
    return tuple(changes)


def _subject_of(change: Change, state: State) -> Hashable:
    """The limit that a change raises, so that a later and higher one takes its place. None for any other change."""
    if isinstance(change, PutAgentPool):
        old = cluster_autoscaler_of(state).part(change.pool.name, change.pool.vm_size)
        return ("maximum", old.name, old.vm_size) if old.labels == change.pool.labels else None
    if isinstance(change, PutObject) and change.kind is kinds.NODE_POOL:
        old_limits = dig(karpenter_of(state).pools[name_of(change.obj)].node_pool, "spec", "limits") or {}
        raised = [
            key for key, value in (dig(change.obj, "spec", "limits") or {}).items() if old_limits.get(key) != value
        ]
        return ("limits", name_of(change.obj), *raised) if raised else None
    return None
