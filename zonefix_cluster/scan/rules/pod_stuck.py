from collections.abc import Iterator

from zonefix_cluster.explain.causes import waiting_for_node
from zonefix_cluster.scan.rule import Problem, ScanExample, ScanRule
from zonefix_cluster.scan.samples import NODE_POOL, ZONE_1, ZONE_3, disk, mounting, node, pod
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.objects import Reference
from zonefix_core.samples import term


def find(survey: Survey) -> Iterator[Problem]:
    for each in survey.diagnoses:
        if each.cause is not waiting_for_node.CAUSE:
            subject = Reference(kinds.POD.name, each.namespace, each.name)
            # Replicas that nothing tells apart are examined once, and so share one remedy.
            severity = "" if each.cause.is_fault else "info"
            yield Problem(subject, f"{each.cause.id}: {each.message}", each.remedy, severity, id(each.remedy))


_NO_NODE_FOR_IT = (*disk([term(ZONE_3)]), pod("db", None, volumes=mounting("data")), node("apps-3", ZONE_1))

RULE = ScanRule(
    id="pod-stuck",
    severity="error",
    summary="A pod that is stuck now",
    why="`zonefix explain` has found that it can't start, or can't finish terminating.",
    remedy="follow what zonefix explain says of the pod",
    details="It covers every cause but `waiting-for-node`, and AKS's own pods too. `not-zone-related` is only `info`.",
    is_about_azure=False,
    find=find,
    examples=(
        ScanExample("A pod whose disk's zone has no node", _NO_NODE_FOR_IT, "error"),
        ScanExample(
            "A pod whose disk's zone has no node yet, while Karpenter brings one", (*_NO_NODE_FOR_IT, NODE_POOL)
        ),
        ScanExample("A pod with a scheduling gate", (pod("db", None, schedulingGates=[{"name": "quota"}]),), "info"),
    ),
)
