"""Steps that change which nodes a pod selects or tolerates."""

from collections.abc import Callable, Collection, Sequence
from typing import cast

from zonefix_cluster.findings import Step
from zonefix_cluster.remedies.lasting import patch_step
from zonefix_cluster.remedies.pod_specs import edit_step
from zonefix_cluster.scheduling.changes import ReplacePod
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot.agent_pools import AGENT_POOL_KEYS
from zonefix_cluster.snapshot.geography import shown
from zonefix_cluster.snapshot.kinds.pod import Pod, PodSpec, Toleration
from zonefix_cluster.snapshot.objects import Taint, taint_text
from zonefix_cluster.snapshot.workloads import controller_of
from zonefix_cluster.wording import listed
from zonefix_core.selectors import (
    HOSTNAME_KEY,
    expressions,
    is_empty,
    pod_terms,
    requiring,
    satisfies,
    with_requirement,
)
from zonefix_core.views import Requirement, Term
from zonefix_core.zones import ZONE_KEYS

# Any other label may stand for something that the pod can't do without, such as a GPU.
_NEGOTIABLE_KEYS = (*ZONE_KEYS, *AGENT_POOL_KEYS)


def tolerate_step(pod: Pod, state: State, taints: Sequence[Taint]) -> Step:
    def edit(spec: PodSpec) -> None:
        spec["tolerations"] = [*spec.get("tolerations", ()), *map(_toleration_of, taints)]

    change = f"tolerate the taint {listed(map(taint_text, taints))}, if the pod belongs on such a node"
    if controller_of(pod):
        return edit_step(pod, state, change, edit)
    # Adding tolerations is the one change to its placement that a pod takes.
    changed: Pod = {**pod, "spec": {**pod["spec"]}}
    edit(changed["spec"])
    fields = {"spec": {"tolerations": changed["spec"]["tolerations"]}}
    return patch_step(state.cluster, pod, change, fields, ReplacePod(changed))


def allow_step(pod: Pod, state: State, node: NodeInfo) -> Step | None:
    """Widen what the pod asks of zones and pools until it selects a node. Widening strands no replica."""
    failing = [key for key, value in pod["spec"].get("nodeSelector", {}).items() if node.labels.get(key) != value]
    terms = [term for term in pod_terms(pod) if not is_empty(term)]
    nearest = min(terms, key=lambda term: len(_unmet(term, node)), default=None)
    failing += [each.get("key") or "" for each in _unmet(nearest, node)] if nearest else []
    if not failing or any(key not in _NEGOTIABLE_KEYS or key not in node.labels for key in failing):
        return None

    def edit(spec: PodSpec) -> None:
        selector = spec.get("nodeSelector", {})
        for key in [key for key in selector if key in failing and selector[key] != node.labels[key]]:
            require(spec, requiring(key, selector.pop(key), node.labels[key]))
        edit_requirements(spec, lambda each: _widened(each, node) if each.get("key") in failing else each)

    wanted = [shown(node.zone)] if not set(failing).isdisjoint(ZONE_KEYS) else []
    if node.pool and not set(failing).isdisjoint(AGENT_POOL_KEYS):
        wanted.append(str(node.pool))
    return edit_step(pod, state, f"allow {listed(wanted)}", edit)


def require(spec: PodSpec, requirement: Requirement) -> None:
    """Add a requirement to every term of a pod's node affinity."""
    terms = with_requirement(pod_terms({"spec": spec}), "matchExpressions", requirement)
    set_terms(spec, cast(list[Term], terms))


def set_terms(spec: PodSpec, terms: list[Term]) -> None:
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    affinity["requiredDuringSchedulingIgnoredDuringExecution"] = {"nodeSelectorTerms": terms}


def without_keys(terms: Sequence[Term], keys: Collection[str]) -> list[Term]:
    """The terms less what they ask of some labels. If that is all that one asks, there are none, and any node suits."""
    rests = [[each for each in expressions(term) if each.get("key") not in keys] for term in terms]
    return [{"matchExpressions": rest} for rest in rests] if all(rests) else []


def edit_requirements(spec: PodSpec, edit: Callable[[Requirement], Requirement]) -> None:
    for term in pod_terms({"spec": spec}):
        if expressions(term):
            term["matchExpressions"] = list(map(edit, expressions(term)))


def remove_pins_step(pod: Pod, state: State) -> Step:
    """A step that removes the host names from a pod's nodeSelector and node affinity."""
    return edit_step(pod, state, "remove the pin, or name a node that exists", _remove_pins)


def _remove_pins(spec: PodSpec) -> None:
    spec.get("nodeSelector", {}).pop(HOSTNAME_KEY, None)
    if not (terms := pod_terms({"spec": spec})):
        return
    if unpinned := without_keys(terms, [HOSTNAME_KEY]):
        set_terms(spec, unpinned)
    else:
        del spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]


def _unmet(term: Term, node: NodeInfo) -> list[Requirement]:
    known = (each for each in expressions(term) if not node.is_template or each.get("key") in node.labels)
    return [each for each in known if not satisfies(node.labels.get(each.get("key") or ""), each)]


def _widened(requirement: Requirement, node: NodeInfo) -> Requirement:
    key, values = requirement.get("key") or "", requirement.get("values") or []
    if satisfies(node.labels[key], requirement):
        return requirement
    if requirement.get("operator") == "In":
        return {**requirement, "values": [*values, node.labels[key]]}
    if requirement.get("operator") == "NotIn" and (others := [each for each in values if each != node.labels[key]]):
        return {**requirement, "values": others}
    return {"key": key, "operator": "Exists"}


def _toleration_of(taint: Taint) -> Toleration:
    if taint.get("value"):
        return {"key": taint["key"], "operator": "Equal", "value": taint["value"], "effect": taint.get("effect", "")}
    return {"key": taint["key"], "operator": "Exists", "effect": taint.get("effect", "")}
