"""The looks and dry runs from which the steps of `shift` and `rebalance` are chosen, and running them."""

import time
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import islice, product
from typing import TypeVar

from zonefix_cli.operations.api import Api
from zonefix_cli.operations.interrupts import deferring_interrupts
from zonefix_cli.operations.retries import patiently
from zonefix_cli.operations.runner import Operation, Runner
from zonefix_cli.sources.cluster.client import ApiError, Client
from zonefix_cli.sources.cluster.live import read_live
from zonefix_cli.verification.dry_runs import DryRuns
from zonefix_cluster.operations import requests
from zonefix_cluster.operations.requests import Right
from zonefix_cluster.operations.shift.admission import Route, Via
from zonefix_cluster.operations.shift.rebalancing import RebalanceRun, SeenWorkloads, next_rebalance_step
from zonefix_cluster.operations.shift.shifting import SeenCluster, ShiftRun, next_shift_step
from zonefix_cluster.operations.shift.undoing import UndoRun, next_undo_step
from zonefix_cluster.operations.steps import NextStep
from zonefix_cluster.scan.admission import can_take_policy
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.drill import KINDS_READ
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.dependencies import WEBHOOK_KINDS
from zonefix_cluster.snapshot.objects import is_terminating, key_of, name_of
from zonefix_cluster.snapshot.redaction import redacted
from zonefix_core import admission_policy, shift_admission
from zonefix_core.documents import Json, dig
from zonefix_core.shift import Ties, is_marked
from zonefix_core.views import POD
from zonefix_core.webhook_config import PODS, VOLUMES

R = TypeVar("R")
Seen = TypeVar("Seen")

WANTED = (*KINDS_READ, kinds.BUDGET, kinds.MUTATING_POLICY, kinds.MUTATING_BINDING)
_GROUP = admission_policy.GROUP
_NO_POLICIES = "the API server has no mutating admission policies"
_MOST_DRY_RUNS = 5
_EVICTING = Right("create", "pods/eviction")


def route_in(cluster: Cluster, client: Client | None) -> Route:
    """The route that a shift would take, as far as reading tells."""
    if client is None:
        has_policies = can_take_policy(cluster) or cluster.count(kinds.MUTATING_POLICY)
        version = admission_policy.API_VERSIONS[0] if has_policies else ""
    else:
        version = _policy_version(client)
    if version:
        return Route(Via.POLICY, version)
    return _through_function(_installed(cluster), _NO_POLICIES)


def _installed(cluster: Cluster) -> list[Json]:
    """Our webhook configurations, without their addresses."""
    return [dict(found) for kind, name in product(WEBHOOK_KINDS, (PODS, VOLUMES)) if (found := cluster.get(kind, name))]


def _through_function(installed: list[Json], why: str) -> Route:
    if shift_admission.function_webhook(installed):
        return Route(Via.FUNCTION, installed=installed, problem=why)
    return Route(problem=f"{why}, and zonefix's webhook for pods isn't installed")


def _policy_version(client: Client) -> str:
    for version in admission_policy.API_VERSIONS:
        served = dig(client.find(f"/apis/{_GROUP}/{version}"), "resources") or ()
        if any(each.get("name") == admission_policy.POLICY_RESOURCE for each in served):
            return version
    return ""


class ShiftSession:
    def __init__(self, client: Client, first: State) -> None:
        """`first` is the cluster as it was read, with Azure's records, which aren't asked for again."""
        self._client, self._api, self._first = client, Api(client), first.cluster
        self._forbidden: set[str] = set()  # Paths.
        self.state = first  # As of the last look.

    @cached_property
    def _policy_version(self) -> str:
        return _policy_version(self._client)

    def may_cordon(self) -> bool:
        return not self._api.missing_rights([Right("patch", "nodes")])

    def best_route(self, zone: str) -> Route:
        """The first route that the cluster would take from this user. AKS Automatic, for one, may refuse a policy."""
        why = _NO_POLICIES
        if self._policy_version:
            policy = Route(Via.POLICY, self._policy_version)
            if not (why := self._against(policy, zone)):
                return policy
        paths = (f"/apis/{_GROUP}/v1/{kind.resource}/{name}" for kind, name in product(WEBHOOK_KINDS, (PODS, VOLUMES)))
        route = _through_function(list(filter(None, map(self._find, paths))), why)
        refusal = self._against(route, zone)
        return Route(problem=f"{why}, and {refusal}") if refusal else route

    def shift(self, run: ShiftRun) -> ShiftRun:
        self._api.require_rights([Right("patch", "nodes"), Right("delete", "pods"), *[_EVICTING] * run.evict])
        return self._run(
            run, lambda run: self._look(run.zone, run.route if run.awaits_admission else None), next_shift_step
        )

    def undo(self, run: UndoRun) -> UndoRun:
        has_webhook = self._first.get(kinds.WEBHOOKS, shift_admission.NAME) is not None
        route = Route(Via.FUNCTION, installed=_installed(self._first)) if has_webhook else Route(Via.POLICY)
        self._api.require_rights([Right("patch", "nodes"), Right("delete", "pods")])
        return self._run(run, lambda run: self._look(run.zone, None if run.is_lifted else route), next_undo_step)

    def rebalance(self, run: RebalanceRun) -> RebalanceRun:
        self._api.require_rights(_EVICTING._replace(namespace=each.namespace) for each in sorted(run.groups))
        return self._run(run, self._look_at_workloads, next_rebalance_step)

    def _run(self, run: R, observe: Callable[[R], Seen], next_step: Callable[[R, Seen], NextStep[R]]) -> R:
        # Nothing is ever half done, so there is no journal, and an interrupt may stop it anywhere.
        operation = Operation(observe, next_step, save=lambda _: None, absent=lambda *_: "", can_stop=lambda _: True)
        with deferring_interrupts() as interrupts:
            runner = Runner(self._api, operation, interrupts)
            runner.run(run)
        return runner.record

    def _adopt(self, cluster: Cluster) -> State:
        """Makes a new reading the session's state."""
        first = self._first
        # Evicting on a partial view could take what an unseen budget or webhook protects.
        for name in cluster.refused.keys() - first.refused.keys():
            raise ApiError(503, cluster.refused[name], request=f"listing {kinds.BY_NAME[name].resource}")
        cluster.disks, cluster.aks, cluster.karpenter_version = first.disks, first.aks, first.karpenter_version
        self.state = state_of(cluster)
        return self.state

    def _look_at_workloads(self, _: RebalanceRun) -> SeenWorkloads:
        return SeenWorkloads(self._adopt(read_live(self._client, WANTED)), time.monotonic())

    def _look(self, zone: str, probed: Route | None) -> SeenCluster:
        client = self._client
        admission = list(filter(None, map(self._find, self._admission_paths())))
        adds_affinity = self._adds_affinity(zone, probed) if probed else None
        unscheduled = client.items(requests.collection_path("v1", "Pod"), {"fieldSelector": "spec.nodeName="})
        by_key = {key_of(pod): pod for pod in unscheduled}
        is_hidden = not self._forbidden.isdisjoint(self._admission_paths())
        cluster = read_live(client, [kind for kind in WANTED if kind is not kinds.NODE])
        # A patch needs its node whole, so the model gets its nodes from that list too.
        nodes = client.items(requests.collection_path("v1", "Node"))
        for node in nodes:
            cluster.put(kinds.NODE, kinds.NODE.read(node))
        cluster.listed.add(kinds.NODE.name)
        return SeenCluster(self._adopt(cluster), nodes, by_key, admission, adds_affinity, time.monotonic(), is_hidden)

    def _admission_paths(self) -> Iterator[str]:
        yield f"/apis/{_GROUP}/v1/{kinds.WEBHOOKS.resource}/{shift_admission.NAME}"
        for kind in (kinds.MUTATING_BINDING, kinds.MUTATING_POLICY) if self._policy_version else ():
            yield f"/apis/{_GROUP}/{self._policy_version}/{kind.resource}/{shift_admission.NAME}"

    def _find(self, path: str) -> Json | None:
        try:
            return self._client.find(path)
        except ApiError as error:
            if error.status != 403:
                raise
            self._forbidden.add(path)
            return None

    def _adds_affinity(self, zone: str, route: Route) -> bool | None:
        """Whether a dry run of a pod is marked. A quota or a policy may refuse it, so a few namespaces are tried."""
        cluster = self.state.cluster
        names = (name_of(each) for each in cluster.all(kinds.NAMESPACE) if not is_terminating(each))
        reached = sorted((each for each in names if route.reaches(each, cluster)), key=lambda each: each != "default")
        for namespace in islice(reached, _MOST_DRY_RUNS):
            reply = DryRuns(self._client, ()).create(POD, {"apiVersion": "v1", "kind": "Pod", "spec": {}}, namespace)
            if reply.ok:
                return is_marked(reply.body, zone)
        return None

    def _against(self, route: Route, zone: str) -> str:
        """Why the cluster wouldn't take a route's objects from this user, or let them be removed. Empty if it would."""
        for obj in route.objects(zone, Ties()):
            resource = requests.resource_of(obj["kind"])
            if missing := self._api.missing_rights(
                Right(verb, resource, _GROUP) for verb in ("get", "create", "patch", "delete")
            ):
                return f"you may not {missing[0].verb} {resource}"
            reply = patiently(partial(self._api.dry_run, requests.create(obj)))
            if not reply.ok and reply.status != 409:  # "Already exists" comes after admission.
                return f"the cluster refuses {resource}: {redacted(reply.message)}"
        return ""
