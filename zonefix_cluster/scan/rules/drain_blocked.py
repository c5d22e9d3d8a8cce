from collections.abc import Iterator

from zonefix_cluster.disruption.budgets import BudgetStatus, budgets_of
from zonefix_cluster.disruption.drainability import Blockage, Blocked, eviction_blockers
from zonefix_cluster.remedies.budgets import remedy_for_budget, remedy_for_waiting_drain
from zonefix_cluster.scan.rule import Problem, ScanExample, ScanRule
from zonefix_cluster.scan.samples import ZONE_1, budget, deployment, node
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.kinds.pod import Pod, node_name_of
from zonefix_cluster.snapshot.objects import (
    name_of,
    reference_to,
)
from zonefix_core.documents import Json

# How a node is cordoned by Kubernetes, by Karpenter (from v1, and before), and by the cluster autoscaler.
_CORDON_TAINTS = (
    "node.kubernetes.io/unschedulable",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "ToBeDeletedByClusterAutoscaler",
)


def find(survey: Survey) -> Iterator[Problem]:
    state = survey.state
    problems: dict[BudgetStatus, Problem] = {}
    for cordoned in filter(_is_cordoned, state.nodes.each(state.nodes.existing)):
        for pod in sorted(state.pods_on(cordoned), key=name_of):
            for blocked in eviction_blockers(pod, budgets_of(survey.cluster)):
                problems.setdefault(blocked.status, _problem(blocked, pod, survey.cluster))
    yield from problems.values()


def _is_cordoned(candidate: NodeInfo) -> bool:
    return candidate.cordoned or any(taint["key"] in _CORDON_TAINTS for taint in candidate.taints)


def _problem(blocked: Blocked, pod: Pod, cluster: Cluster) -> Problem:
    status, subject = blocked.status, reference_to(blocked.status.budget)
    stays = f"pod {name_of(pod)} can't leave the cordoned node {node_name_of(pod)}"
    if blocked.why is Blockage.OVERLAP:
        return Problem(subject, f"{stays}: {blocked.reason}", remedy_for_budget(blocked, cluster))
    health = f"{status.current_healthy:,} of {status.expected_pods:,} healthy, and it wants {status.desired_healthy:,}"
    return Problem(subject, f"it allows no eviction, so {stays} ({health})", remedy_for_waiting_drain(status, cluster))


def _budget(allowed: int) -> Json:
    status = {"disruptionsAllowed": allowed, "currentHealthy": 2, "desiredHealthy": 2 - allowed, "expectedPods": 2}
    return {**budget(maxUnavailable=allowed), "status": status}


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
    details=(
        "A drain that is going well looks the same while a replica starts, so scan again before you act. A pod under "
        "two budgets can never be evicted, whatever they allow, so both are reported."
    ),
    is_about_azure=False,
    supersedes=("budget-blocks-drain",),
    find=find,
    examples=(
        ScanExample("A budget that spares no pod", (_CORDONED, *_ON_IT, _budget(0)), "warning"),
        ScanExample("A budget that spares one", (_CORDONED, *_ON_IT, _budget(1))),
        ScanExample("A budget with no status yet", (_CORDONED, *_ON_IT, {**_budget(0), "status": {}}), "warning"),
        ScanExample(
            "A budget with no status yet, whose limit spares one", (_CORDONED, *_ON_IT, {**_budget(1), "status": {}})
        ),
        ScanExample("A node that Karpenter drains", (_DISRUPTED, *_ON_IT, _budget(0)), "warning"),
        ScanExample("No cordoned node", (*_ON_IT, _budget(0))),
        ScanExample("A cordoned node with none of its pods", (_CORDONED, *deployment("apps-2", "apps-3"), _budget(0))),
    ),
)
