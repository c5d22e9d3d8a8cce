"""A Deployment's rolling update, and the steps that let it go on."""

import math
from typing import NamedTuple

from zonefix_cluster.findings import Step, compact, kubectl
from zonefix_cluster.scheduling.changes import Change, Evict
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.kinds.controller import REVISION, Controller
from zonefix_cluster.snapshot.kinds.pod import Pod, node_name_of
from zonefix_cluster.snapshot.objects import annotations_of, condition_of, name_of, namespace_of, phase_of
from zonefix_cluster.snapshot.workloads import controller_of, find_controller, owners_of, workload_of
from zonefix_core.documents import Json
from zonefix_core.selectors import as_integer

_DEFAULT_SHARE = "25%"


class RollingUpdate(NamedTuple):
    deployment: Controller
    replicas: int
    max_surge: int
    max_unavailable: int


class Rollout(NamedTuple):
    """A rolling update that is under way."""

    update: RollingUpdate
    old_pods: list[Pod]  # Those that have a node.
    available: int

    @property
    def lets_one_go(self) -> bool:
        return self.available > self.update.replicas - self.update.max_unavailable


def rolling_update(controller: Controller | None) -> RollingUpdate | None:
    """None for anything but a Deployment that updates by rolling."""
    if controller is None or controller["kind"] != "Deployment":
        return None
    spec = controller.get("spec", {})
    if spec.get("strategy", {}).get("type") == "Recreate":
        return None
    limits, replicas = spec.get("strategy", {}).get("rollingUpdate", {}), spec.get("replicas", 1)
    surge = math.ceil(_count(limits.get("maxSurge", _DEFAULT_SHARE), replicas))
    unavailable = math.floor(_count(limits.get("maxUnavailable", _DEFAULT_SHARE), replicas))
    return RollingUpdate(controller, replicas, surge, unavailable if surge or unavailable else 1)


def rollout_of(cluster: Cluster, pod: Pod) -> Rollout | None:
    """The rollout of which this is a new pod."""
    owners = owners_of(cluster, pod)
    if len(owners) < 2 or (update := rolling_update(find_controller(cluster, owners[1]))) is None:
        return None
    group = next((each for each in workload_of(cluster, pod).groups if each.reference == owners[1]), None)
    pods = group.pods if group else []
    others = [each for each in pods if controller_of(each) != owners[0] and node_name_of(each)]
    if not others or _revision(cluster, pod) < max(_revision(cluster, each) for each in others):
        return None
    return Rollout(update, others, sum(map(is_available, pods)))


def is_available(pod: Pod) -> bool:
    return phase_of(pod) == "Running" and condition_of(pod, "Ready").get("status", "True") == "True"


def max_unavailable_step(update: RollingUpdate, count: int, changes: tuple[Change, ...] | None = None) -> Step:
    advice = f"let the rollout stop an old pod first, with maxUnavailable: {count:,}"
    return _strategy_step(update, advice, {"rollingUpdate": {"maxUnavailable": count}}, changes)


def recreate_step(update: RollingUpdate, old_pods: list[Pod]) -> Step:
    advice = "use the Recreate strategy, which stops the old pods first, and so has a short gap in service"
    return _strategy_step(update, advice, {"type": "Recreate", "rollingUpdate": None}, tuple(map(Evict, old_pods)))


def _strategy_step(update: RollingUpdate, advice: str, strategy: Json, changes: tuple[Change, ...] | None) -> Step:
    name, patch = name_of(update.deployment), compact({"spec": {"strategy": strategy}})
    command = kubectl(
        "patch", f"deployment/{name}", "--type=merge", "-p", patch, namespace=namespace_of(update.deployment)
    )
    return Step(f"in Deployment {name}, {advice}", (command,), changes)


def _count(value: int | str, replicas: int) -> float:
    text = str(value)
    return int(text.removesuffix("%")) * replicas / 100 if text.endswith("%") else int(text)


def _revision(cluster: Cluster, pod: Pod) -> int:
    """0 if the input doesn't say."""
    owner = controller_of(pod)
    replica_set = find_controller(cluster, owner) if owner else None
    return as_integer(annotations_of(replica_set).get(REVISION)) or 0 if replica_set else 0
