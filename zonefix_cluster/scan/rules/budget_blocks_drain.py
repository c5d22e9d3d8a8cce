from collections.abc import Iterator

from zonefix_cluster.disruption.budgets import budgets_of, is_moved_by_operator
from zonefix_cluster.remedies.budgets import remedy_for_strict_budget
from zonefix_cluster.scan.rule import Problem, ScanExample, ScanRule
from zonefix_cluster.scan.samples import budget, deployment
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.objects import reference_to
from zonefix_cluster.snapshot.workloads import is_one_per_node


def find(survey: Survey) -> Iterator[Problem]:
    if not survey.cluster.count(kinds.BUDGET):
        return
    budgets = budgets_of(survey.cluster)
    evictable = (pod for group in survey.groups for pod in group.pods if not is_one_per_node(pod))
    for status in dict.fromkeys(status for pod in evictable for status in budgets.covering(pod)):
        if not status.spare and not is_moved_by_operator(status, survey.cluster):
            pods = "its one pod is" if len(status.pods) == 1 else f"all {len(status.pods):,} of its pods are"
            message = f"it allows no eviction even when {pods} healthy, so an upgrade stops at their node"
            yield Problem(reference_to(status.budget), message, remedy_for_strict_budget(status, survey.cluster))


_TWO = deployment("apps-1", "apps-2")

RULE = ScanRule(
    id="budget-blocks-drain",
    severity="warning",
    summary="A disruption budget that allows no eviction, even when every pod is healthy",
    why="Every drain of its pods' nodes waits. An AKS upgrade fails when its time is up, by default after 30 minutes.",
    remedy="let the budget spare one pod, or run as many replicas as the finding says",
    details=(
        "A budget is left out if an operator moves its pods itself: CloudNativePG's primary that has a standby, and "
        "Strimzi's pods while Drain Cleaner runs."
    ),
    is_about_azure=False,
    find=find,
    examples=(
        ScanExample("A budget that wants every replica", (*_TWO, budget(minAvailable=2)), "warning"),
        ScanExample("A percentage that rounds up to all", (*_TWO, budget(minAvailable="60%")), "warning"),
        ScanExample("A budget that spares one", (*_TWO, budget(maxUnavailable=1))),
        ScanExample(
            "A budget that spares one, while a replica is Pending",
            (*deployment("apps-1", None), budget(maxUnavailable=1)),
        ),
        ScanExample("A budget that covers no pod", (*_TWO, budget("gone", maxUnavailable=0))),
    ),
)
