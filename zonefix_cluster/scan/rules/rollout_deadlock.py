from collections.abc import Iterator

from zonefix_cluster.findings import Remedy
from zonefix_cluster.scan.next_rollout import deadlock_of
from zonefix_cluster.scan.rule import Problem, ScanExample, ScanRule
from zonefix_cluster.scan.samples import NODE_POOL, deployment
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.scheduling.autoscalers import cluster_autoscaler_of
from zonefix_cluster.scheduling.filters.spread import SpreadReason
from zonefix_cluster.scheduling.filters.status import Reach, Reason
from zonefix_cluster.snapshot import kinds
from zonefix_core.documents import Json
from zonefix_core.selectors import HOSTNAME_KEY
from zonefix_core.zones import STANDARD_KEY


def find(survey: Survey) -> Iterator[Problem]:
    for group in survey.groups:
        if (deadlock := deadlock_of(group, survey.state)) is None:
            continue
        message = (
            "its next rollout can't start a pod, nor stop one: maxUnavailable comes to 0, and until an old replica "
            f"goes, node {deadlock.node.name} {deadlock.obstacle.about(deadlock.node)}"
        )
        severity = ""
        if _another_node_would_help(deadlock.obstacle) and _autoscaler_was_not_read(survey):
            message += "; the cluster autoscaler, whose status wasn't read, may add a node"
            severity = "info"
        yield Problem(group.reference, message, Remedy((deadlock.step(survey.cluster),)), severity)


def _another_node_would_help(obstacle: Reason) -> bool:
    return obstacle.key == HOSTNAME_KEY if isinstance(obstacle, SpreadReason) else obstacle.reach is not Reach.DOMAIN


def _autoscaler_was_not_read(survey: Survey) -> bool:
    """Whether a role forbade the autoscaler's status, or an older snapshot lacks it. A plain dump is trusted."""
    cluster = survey.cluster
    says_what_it_read = kinds.NODE.name in cluster.listed
    if cluster.knows(kinds.AUTOSCALER_STATUS) or not says_what_it_read:
        return False
    return any(pool.scales is None for pool in cluster_autoscaler_of(survey.state).pools.values())


def _apart(key: str, *node_names: str, strategy: Json | None = None, **term: object) -> tuple[Json, ...]:
    required = [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": "web"}}, **term}]
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    return deployment(*node_names, strategy=strategy, affinity=affinity)


_ALL = ("apps-1", "apps-2", "apps-3")
_ONE_MAY_STOP = {"rollingUpdate": {"maxUnavailable": 1}}

RULE = ScanRule(
    id="rollout-deadlock",
    severity="warning",
    summary="A Deployment whose next rollout can't start a pod, nor stop one",
    why=(
        "With up to three replicas, the default strategy stops no old pod until a new one is Ready. If the old ones "
        "take every place that anti-affinity, a spread or free room leaves, the new one stays Pending for ever."
    ),
    remedy="set strategy.rollingUpdate.maxUnavailable: 1",
    details=(
        "It supposes that the next template asks for what this one does. It is only `info` if one more node would "
        "help, and the cluster autoscaler's status was forbidden or is not in an older snapshot."
    ),
    is_about_azure=False,
    find=find,
    examples=(
        ScanExample("One replica a zone, in every zone", (*_apart(STANDARD_KEY, *_ALL), NODE_POOL), "warning"),
        ScanExample("One replica a node, on every node", _apart(HOSTNAME_KEY, *_ALL), "warning"),
        ScanExample("One replica a node, where Karpenter adds a node", (*_apart(HOSTNAME_KEY, *_ALL), NODE_POOL)),
        ScanExample("A zone to spare", _apart(STANDARD_KEY, "apps-1", "apps-2")),
        ScanExample("`maxUnavailable: 1`", _apart(STANDARD_KEY, *_ALL, strategy=_ONE_MAY_STOP)),
        ScanExample(
            "Anti-affinity within a revision", _apart(STANDARD_KEY, *_ALL, matchLabelKeys=["pod-template-hash"])
        ),
    ),
)
