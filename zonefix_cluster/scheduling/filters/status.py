"""What a filter is given, and what it answers."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import ClassVar, NamedTuple

from zonefix_cluster.scheduling.amounts import Amounts, requests_of
from zonefix_cluster.scheduling.node_info import NodeInfo
from zonefix_cluster.scheduling.node_set import NodeSet
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot.kinds.pod import Pod, Toleration
from zonefix_cluster.snapshot.pod_volumes import PodVolumes, with_all
from zonefix_core.selectors import pod_terms, requiring
from zonefix_core.views import Term


class PodInfo:
    """A pod, with what several filters need of it."""

    def __init__(self, pod: Pod, volumes: PodVolumes) -> None:
        self.pod = pod
        self.volumes = volumes
        self.terms = required_terms(pod)
        self.tolerations: list[Toleration] = pod["spec"].get("tolerations", [])

    @cached_property
    def requests(self) -> Amounts:
        return requests_of(self.pod)


def required_terms(pod: Pod) -> list[Term]:
    """A pod's required terms, with its nodeSelector folded into each."""
    terms = pod_terms(pod) if "affinity" in pod["spec"] else []
    return with_all(terms, [requiring(*pair) for pair in pod["spec"].get("nodeSelector", {}).items()])


class Reason:
    """Why a filter rules nodes out. Code looks at its type and fields. Only people read `about`."""

    # False for what only Azure enforces: the scheduler binds the pod, and it never starts.
    scheduler_knows: ClassVar[bool] = True

    def about(self, node: NodeInfo) -> str:
        """The words that follow "the node"."""
        raise NotImplementedError


class Status(NamedTuple):
    allowed: NodeSet
    reason: Reason


# It gives a status for each constraint of its kind that the pod has.
Filter = Callable[[PodInfo, State], Iterable[Status]]
