from collections.abc import Iterator

from zonefix_cluster.findings import Remedy, kubectl
from zonefix_cluster.remedies.rollouts import is_available
from zonefix_cluster.scan.rule import Example, Problem, ScanRule
from zonefix_cluster.scan.samples import NAMESPACE, ZONE_1, deployment, node
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.kinds.budget import Budget, computed_status
from zonefix_cluster.snapshot.kinds.pod import Pod, is_finished, node_name_of
from zonefix_cluster.snapshot.objects import (
    condition_of,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    phase_of,
    reference_to,
)
from zonefix_cluster.snapshot.workloads import is_one_per_node
from zonefix_core.documents import Json
from zonefix_core.selectors import label_selector_matches

# How a node is cordoned by Kubernetes, by Karpenter (from v1, and before), and by the cluster autoscaler.
_CORDON_TAINTS = (
    "node.kubernetes.io/unschedulable",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "ToBeDeletedByClusterAutoscaler",
)


def find(survey: Survey) -> Iterator[Problem]:
    to_evict = _to_evict(survey)
    for stored in survey.cluster.all(kinds.BUDGET):
        covered = [pod for pod in to_evict.get(namespace_of(stored), ()) if _covers(stored, pod)]
        if not covered:
            continue
        budget = _with_status(stored, survey)
        if pod := next((each for each in covered if _refuses(budget, each)), None):
            message = f"it allows no eviction, so pod {name_of(pod)} can't leave the cordoned node {node_name_of(pod)}"
            yield Problem(reference_to(budget), message + _health(budget), _remedy(budget))


def _covers(budget: Budget, pod: Pod) -> bool:
    return label_selector_matches(budget.get("spec", {}).get("selector"), labels_of(pod))


def _with_status(budget: Budget, survey: Survey) -> Budget:
    """One that comes from a manifest has none."""
    if "disruptionsAllowed" in budget.get("status", {}):
        return budget
    in_namespace = (pod for pod in survey.cluster.all(kinds.POD) if namespace_of(pod) == namespace_of(budget))
    pods = [pod for pod in in_namespace if _covers(budget, pod) and not (is_finished(pod) or is_terminating(pod))]
    return {**budget, "status": computed_status(budget, healthy=sum(map(is_available, pods)), expected=len(pods))}


def _is_cordoned(candidate: NodeInfo) -> bool:
    return candidate.cordoned or any(taint["key"] in _CORDON_TAINTS for taint in candidate.taints)


def _to_evict(survey: Survey) -> dict[str, list[Pod]]:
    """The pods that a drain of the cordoned nodes would ask their budgets about, by namespace."""
    state = survey.state
    pods: dict[str, list[Pod]] = {}
    for cordoned in filter(_is_cordoned, state.nodes.each(state.nodes.existing)):
        for pod in sorted(state.pods_on(cordoned), key=name_of):
            if not (is_one_per_node(pod) or is_terminating(pod) or phase_of(pod) == "Pending"):
                pods.setdefault(namespace_of(pod), []).append(pod)
    return pods


def _refuses(budget: Budget, pod: Pod) -> bool:
    spec, status = budget.get("spec", {}), budget.get("status", {})
    if status["disruptionsAllowed"] > 0:
        return False
    if condition_of(pod, "Ready").get("status", "True") == "True":
        return True
    # A pod that isn't Ready uses up none of the budget, so the API server lets it go while the others suffice.
    has_enough = status.get("currentHealthy", 0) >= status.get("desiredHealthy", 0) > 0
    return not has_enough and spec.get("unhealthyPodEvictionPolicy") != "AlwaysAllow"


def _health(budget: Budget) -> str:
    status = budget.get("status", {})
    if "expectedPods" not in status:
        return ""
    healthy, desired = status.get("currentHealthy", 0), status.get("desiredHealthy", 0)
    return f" ({healthy:,} of {status['expectedPods']:,} healthy, and it wants {desired:,})"


def _remedy(budget: Budget) -> Remedy:
    status, namespace = budget.get("status", {}), namespace_of(budget)
    if status.get("desiredHealthy", 0) < status.get("expectedPods", 0):
        advice = "get its other pods Ready, and the drain goes on; to see which aren't"
        return Remedy.of(advice, kubectl("get", "pods", "-o", "wide", namespace=namespace))
    advice = "let it spare one pod, as with maxUnavailable: 1, and add a replica if the others must serve meanwhile"
    return Remedy.of(advice, kubectl("edit", "pdb", name_of(budget), namespace=namespace))


def _budget(allowed: int) -> Json:
    return {
        "apiVersion": "policy/v1",
        "kind": kinds.BUDGET.name,
        "metadata": {"name": "web", "namespace": NAMESPACE},
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": allowed},
        "status": {
            "disruptionsAllowed": allowed,
            "currentHealthy": 2,
            "desiredHealthy": 2 - allowed,
            "expectedPods": 2,
        },
    }


_CORDONED = node("apps-1", ZONE_1, unschedulable=True)
_DISRUPTED = node("apps-1", ZONE_1, taints=[{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}])
_ON_IT = deployment("apps-1", "apps-2")

RULE = ScanRule(
    id="drain-blocked",
    severity="warning",
    summary="A disruption budget that allows no eviction from a cordoned node",
    why=(
        "The drain waits, and an upgrade fails when its time is up. Often the budget is waiting for a replica that was "
        "evicted earlier, and that has no node left in its disk's zone."
    ),
    remedy="get the budget's other pods Ready, or let it spare one",
    details="A drain that is going well looks the same while a replica starts, so scan again before you act.",
    is_about_azure=False,
    find=find,
    examples=(
        Example("A budget that spares no pod", (_CORDONED, *_ON_IT, _budget(0)), "warning"),
        Example("A budget that spares one", (_CORDONED, *_ON_IT, _budget(1))),
        Example("A budget with no status yet", (_CORDONED, *_ON_IT, {**_budget(0), "status": {}}), "warning"),
        Example("The same, sparing one", (_CORDONED, *_ON_IT, {**_budget(1), "status": {}})),
        Example("A node that Karpenter drains", (_DISRUPTED, *_ON_IT, _budget(0)), "warning"),
        Example("No cordoned node", (*_ON_IT, _budget(0))),
        Example("A cordoned node with none of its pods", (_CORDONED, *deployment("apps-2", "apps-3"), _budget(0))),
    ),
)
