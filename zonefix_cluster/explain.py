"""Why a pod can't start."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from zonefix_cluster import disk_causes, kinds, pins, spread_causes
from zonefix_cluster.case import Case, Cause, Verdict
from zonefix_cluster.grid import Grid, grid
from zonefix_cluster.owners import Owner
from zonefix_cluster.placement import Model
from zonefix_cluster.state import condition, is_terminating, name_of, namespace_of, phase_of
from zonefix_cluster.words import Shell, Step, listed, located, zones_listed
from zonefix_core.documents import Json, clip

# The first that applies is the answer.
_SCHEDULED: tuple[Callable[[Case], Verdict | None], ...] = (pins.disk_zone_mismatch, pins.named_node)
_UNSCHEDULED: tuple[Callable[[Case], Verdict | None], ...] = (
    pins.pinned_by_affinity,
    disk_causes.volumes_in_different_zones,
    disk_causes.stale_affinity_key,
    disk_causes.nonzonal_mismatch,
    disk_causes.pod_excludes_disk_zone,
    disk_causes.karpenter_first_term,
    disk_causes.no_node_in_disk_zone,
    spread_causes.spread_phantom_zone,
    spread_causes.spread_blocked_by_disk,
)
_LONGEST_MESSAGE = 1024  # As the scheduler cuts its own.


class Diagnosis(NamedTuple):
    namespace: str
    name: str
    workload: Owner
    cause: Cause
    message: str
    step: Step
    grid: Grid


def explain(model: Model, pod: Json, shell: Shell) -> Diagnosis | None:
    """Why a pod is stuck, or None if it isn't."""
    if not _may_be_stuck(pod):
        return None
    case = Case(model, pod, shell)
    verdict = next(filter(None, (test(case) for test in (_SCHEDULED if case.node_name else _UNSCHEDULED))), None)
    if verdict is None and not case.node_name:
        verdict = _no_clash(case)
    return verdict and Diagnosis(case.namespace, case.name, case.owner, *verdict, grid(case))


def explain_all(model: Model, shell: Shell, namespace: str | None = None) -> list[Diagnosis]:
    pods = [
        pod for pod in model.cluster.all(kinds.POD) if _may_be_stuck(pod) and namespace in (None, namespace_of(pod))
    ]
    pods.sort(key=lambda pod: (namespace_of(pod), name_of(pod)))
    return list(filter(None, (explain(model, pod, shell) for pod in pods)))


def _may_be_stuck(pod: Json) -> bool:
    phase = phase_of(pod)
    if phase in ("Running", "Succeeded") or is_terminating(pod):
        return False
    return phase != "Failed" or (pins.was_rejected(pod) and bool(pod["spec"].get("nodeName")))


def _no_clash(case: Case) -> Verdict:
    places, cluster = case.places, case.cluster
    describe = (case.kubectl("describe", "pod", case.name),)
    held = [*case.needs.blockers]
    if gates := case.pod["spec"].get("schedulingGates"):
        held.insert(0, f"it is held by the scheduling gate {listed(each['name'] for each in gates)}")
    unknowns = case.needs.unknowns + [cluster.why_unknown(kinds.NODE)] * (not cluster.knows(kinds.NODE))
    if unknowns and not held:
        again = f"{case.shell._replace(input_flags=(), disk_files=()).zonefix('snapshot')} > whole-snapshot.json"
        return Verdict(Cause.UNKNOWN, unknowns[0], Step("take a whole snapshot, with the right to list them", (again,)))

    candidates = case.candidates()
    if not held and not case.with_room(candidates) and (offers := candidates & case.by_disks & places.launchable):
        message = (
            f"nothing clashes, and NodePool {listed(case.pool_names(offers), 'or')} can add a node "
            f"{located(places.zones_of(offers), 'outside the zones')} (machine sizes aren't checked)"
        )
        advice = "wait a few minutes; if no node comes, see what Karpenter says of quota and machine sizes"
        return Verdict(
            Cause.WAITING_FOR_NODE, message, Step(advice, (case.shell.kubectl("get", "nodeclaims"), *describe))
        )

    message = held[0] if held else next(_other_reasons(case))
    if said := condition(case.pod, "PodScheduled").get("message"):
        message += f"; the scheduler says: {clip(said, _LONGEST_MESSAGE)}"
    if case.needs.blockers:
        return Verdict(
            Cause.NOT_ZONE_RELATED, message, Step("see what its claims wait for", (case.kubectl("describe", "pvc"),))
        )
    verdict = Verdict(Cause.NOT_ZONE_RELATED, message, Step("read the pod's events", describe))
    return verdict if held or case.with_room(candidates) else case.unless_pools_lack(verdict)


def _other_reasons(case: Case) -> Iterator[str]:
    """The first of these says as much as the model can."""
    places = case.places
    if (scheduler := case.pod["spec"].get("schedulerName", "default-scheduler")) != "default-scheduler":
        yield f"it waits for the scheduler {scheduler}, whose rules zonefix doesn't know"
    mask = places.existing
    steps = (
        (mask, "the cluster has no node"),
        (places.selected(case.terms), f"no node matches its selectors{_asked_zones(case)}"),
        (case.open, "every node that it selects is tainted, cordoned or not Ready"),
        (case.by_volumes, "no open node matches its volumes"),
        (case.by_spreads(), "its topology spread allows no open node"),
        (case.by_anti_affinity(), "anti-affinity rules out every open node that it could use"),
        (case.by_pod_affinity(), "no open node is near the pods that it must run with"),
    )
    for allowed, reason in steps:
        if not (mask := mask & allowed):
            yield reason
    if not case.with_room(mask):
        idle = (f", and NodePool {name} {why}" for name, why in case.idle_pools(case.by_volumes).items())
        yield f"no node that it could use has room for its requests{''.join(idle)}"
    node = next(places.nodes_in(case.with_room(mask)))
    yield f"zones don't hold it: node {name_of(node)} meets all that zonefix checks"


def _asked_zones(case: Case) -> str:
    return "" if case.own_zones == set(case.all_zones) else f", which ask for {zones_listed(case.own_zones, 'or')}"
