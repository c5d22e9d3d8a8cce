"""What 50,000 unrelated events add to a live `explain`.

Two API servers hold the same cluster, one of them with the events too, and the command is run on each in turn.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial

from tools import aks
from tools.bench.measure import Figure, interleaved, ratio
from tools.control_plane import ControlPlane, Json, control_plane
from tools.local_webhook import zonefix
from zonefix_core.samples import term

EVENTS, NODES, PODS, NAMESPACES = 50_000, 30, 1_000, 10
MOST = 1.2
_ROUNDS = 9
_STUCK, _ELSEWHERE = "team-0", "team-1"
_REASONS = ("Pulled", "Created", "Started", "BackOff", "Unhealthy", "ReconciliationSucceeded", "PolicyViolation")


def figures() -> Iterator[Figure]:
    with _api_server() as quiet, _api_server() as busy:
        for plane in (quiet, busy):
            _create(plane, (aks.namespace(f"team-{number}") for number in range(NAMESPACES)))
            _create(plane, _cluster())
            _start_pods(plane)
        rivals: dict[str, Callable[[], object]] = {"quiet": partial(_explain, quiet), "busy": partial(_explain, busy)}
        # The second is the worst case: the server must decode every event of a namespace to find ours.
        for where, namespace in (("in another namespace", _ELSEWHERE), ("in the stuck pod's own, too", _STUCK)):
            _create(busy, (_event(number, namespace) for number in range(EVENTS)))
            seconds = interleaved(rivals, _ROUNDS)
            yield ratio(f"explain with {EVENTS:,} events {where} / none", seconds["busy"], seconds["quiet"], MOST)


def _api_server() -> AbstractContextManager[ControlPlane]:
    return control_plane(scheduler=False, controllers=False)


def _create(plane: ControlPlane, objects: Iterable[Json]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: plane.create(each) and None, objects))


def _cluster() -> Iterator[Json]:
    """One pod is stuck, since its disk is in a zone that has no node."""
    for number in range(NODES):
        yield aks.node(f"node-{number}", aks.ZONES[number % 2])
    yield aks.volume("data", [term(aks.ZONES[2])], "Premium_LRS", claimRef={"namespace": _STUCK, "name": "data"})
    yield aks.claim("data", "data", _STUCK)
    yield aks.pod("db", "data", namespace=_STUCK)
    yield _event(0, _STUCK) | {"metadata": {"name": "db.1", "namespace": _STUCK}, **_about("db", "FailedScheduling")}


def _start_pods(plane: ControlPlane) -> None:
    def start(number: int) -> None:
        pod = aks.pod(f"web-{number}", namespace=f"team-{number % NAMESPACES}", nodeName=f"node-{number % NODES}")
        plane.patch(plane.create(pod), {"status": {"phase": "Running"}}, "status")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(start, range(PODS)))


def _about(pod: str, reason: str, namespace: str = _STUCK) -> Json:
    return {"involvedObject": {"kind": "Pod", "namespace": namespace, "name": pod}, "reason": reason}


def _event(number: int, namespace: str) -> Json:
    pod = f"web-{number % PODS}"
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{pod}.{number:016x}", "namespace": namespace},
        **_about(pod, _REASONS[number % len(_REASONS)], namespace),
        "message": 'Container image "registry.example/shop/web:1.2.3" already present on machine',
        "source": {"component": "kubelet"},
        "lastTimestamp": "2026-01-31T12:00:00Z",
    }


def _explain(plane: ControlPlane) -> None:
    done = zonefix("explain", "-o", "json", "--kubeconfig", plane.kubeconfig)
    found = json.loads(done.stdout)
    if [pod["name"] for pod in found["pods"]] != ["db"] or found["not_seen"]:
        raise RuntimeError(f"explain didn't do the whole job: {done.stderr}")
