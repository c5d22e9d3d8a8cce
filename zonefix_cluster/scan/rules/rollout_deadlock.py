from collections.abc import Iterator

from zonefix_cluster.findings import Remedy
from zonefix_cluster.remedies.rollouts import RollingUpdate, max_unavailable_step, rolling_update
from zonefix_cluster.scan.rule import Example, Problem, ScanRule
from zonefix_cluster.scan.samples import NODE_POOL, deployment
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.scheduling.autoscalers import cluster_autoscaler_of
from zonefix_cluster.scheduling.autoscalers.interface import Likelihood
from zonefix_cluster.scheduling.changes import Evict, PutObject, after
from zonefix_cluster.scheduling.filters.pod_affinity import AntiAffinity
from zonefix_cluster.scheduling.filters.spread import Spread
from zonefix_cluster.scheduling.filters.status import Reason
from zonefix_cluster.scheduling.filters.volumes import ClaimInUse, DiskInUse
from zonefix_cluster.scheduling.fit import Fit
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.scheduling.node_set import NodeSet
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.kinds.controller import DEPLOYMENT, Controller
from zonefix_cluster.snapshot.kinds.pod import Pod, node_name_of
from zonefix_cluster.snapshot.workloads import Group, pod_from_template
from zonefix_core.documents import Json
from zonefix_core.selectors import HOSTNAME_KEY
from zonefix_core.zones import STANDARD_KEY


def find(survey: Survey) -> Iterator[Problem]:
    if survey.cluster.lacks(kinds.NODE_POOL) or not survey.state.nodes.existing:
        return
    for group in survey.groups:
        update = rolling_update(group.controller)
        if update is None or update.max_unavailable or not _is_at_rest(group, update):
            continue
        fit = Fit(_next_pod(update.deployment), survey.state)
        if _open_nodes(fit) or any(each.likelihood is not Likelihood.WONT for each in fit.scale_ups):
            continue
        if node := _node_to_be_freed(fit, group):
            yield _problem(group, update, node, fit, survey)


def _is_at_rest(group: Group, update: RollingUpdate) -> bool:
    """A rollout that is stuck already is for `pod-stuck`."""
    return 0 < len(group.pods) == update.replicas and all(map(node_name_of, group.pods))


def _next_pod(controller: Controller) -> Pod:
    pod = pod_from_template(controller, "(next)")
    pod["metadata"]["labels"]["pod-template-hash"] = "(next)"  # For matchLabelKeys, it is unlike the old ones.
    return pod


def _open_nodes(fit: Fit) -> NodeSet:
    """A disk that the old pod holds is for `rollout-holds-disk`."""
    return fit.ignoring(DiskInUse, ClaimInUse) & fit.state.nodes.existing


def _node_to_be_freed(fit: Fit, group: Group) -> NodeInfo | None:
    """A node that the new pod could take once an old one had gone."""
    for old in group.pods:
        if freed := _open_nodes(Fit(fit.pod, after(fit.state, [Evict(old)]))):
            return fit.state.nodes.first(freed)
    return None


def _problem(group: Group, update: RollingUpdate, node: NodeInfo, fit: Fit, survey: Survey) -> Problem:
    obstacle = next(each for each in fit.reasons_against(node) if not isinstance(each, DiskInUse | ClaimInUse))
    message = (
        "its next rollout can't start a pod, nor stop one: maxUnavailable comes to 0, and until an old replica goes, "
        f"node {node.name} {obstacle.about(node)}"
    )
    severity = ""
    if _is_about_one_node(obstacle) and _autoscaler_was_not_read(survey):
        message += "; the cluster autoscaler, whose status wasn't read, may add a node"
        severity = "info"
    spec = update.deployment["spec"]
    limits = {**spec.get("strategy", {}).get("rollingUpdate", {}), "maxUnavailable": 1}
    changed = {**update.deployment, "spec": {**spec, "strategy": {"rollingUpdate": limits}}}
    step = max_unavailable_step(update, 1, (PutObject(DEPLOYMENT, changed),))
    return Problem(group.reference, message, Remedy((step,)), severity)


def _is_about_one_node(obstacle: Reason) -> bool:
    """Whether one more node would get round it."""
    if isinstance(obstacle, AntiAffinity):
        return obstacle.topology_key == HOSTNAME_KEY
    return obstacle.key == HOSTNAME_KEY if isinstance(obstacle, Spread) else True


def _autoscaler_was_not_read(survey: Survey) -> bool:
    """As under a role that forbids it, or in an older snapshot. A plain dump is taken at its word."""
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
        Example("One replica a zone, in every zone", (*_apart(STANDARD_KEY, *_ALL), NODE_POOL), "warning"),
        Example("One replica a node, on every node", _apart(HOSTNAME_KEY, *_ALL), "warning"),
        Example("The same, where Karpenter adds a node", (*_apart(HOSTNAME_KEY, *_ALL), NODE_POOL)),
        Example("A zone to spare", _apart(STANDARD_KEY, "apps-1", "apps-2")),
        Example("`maxUnavailable: 1`", _apart(STANDARD_KEY, *_ALL, strategy=_ONE_MAY_STOP)),
        Example("Anti-affinity within a revision", _apart(STANDARD_KEY, *_ALL, matchLabelKeys=["pod-template-hash"])),
    ),
)
