"""Shapes of cluster on which a simple index grows with the square, and a dump with nothing in it to skip."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tools import aks
from tools.bench.dumps import LOAD, MOST_TIME, measure
from tools.bench.measure import Figure, ratio
from tools.control_plane import Json
from tools.local_webhook import ZONEFIX
from zonefix_core import samples
from zonefix_core.selectors import HOSTNAME_KEY

MOST_GROWTH = 10.0  # At ten times the size, start-up included.
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_DRILL, _EXPLAIN = ("drill", aks.ZONES[0]), ("explain",)

Shape = Callable[[int], Iterable[Json]]  # It takes the size in tenths.


def canaries(tenths: int) -> Iterator[Json]:
    """Each workload keeps apart from itself and its canary, and a tenth of them have a Pending replica."""
    yield from nodes_of(nodes := 30 * tenths)
    for number in range(200 * tenths):
        app = f"app-{number}"
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": [app, f"{app}-canary"]}]}
        affinity = _apart({"labelSelector": selector})
        yield from (pod_of(app, replica, (3 * number + replica) % nodes, affinity=affinity) for replica in range(3))
        if number % 10 == 0:
            yield pod_of(app, 3, None, cpu="64", affinity=affinity)


def namespaces(tenths: int) -> Iterator[Json]:
    yield from nodes_of(nodes := 30 * tenths)
    for number in range(200 * tenths):
        app = f"app-{number}"
        yield aks.namespace(app)
        affinity = _apart({"labelSelector": {"matchLabels": {"app": app}}, "namespaceSelector": {}})
        for replica in range(3):
            yield pod_of(app, replica, (3 * number + replica) % nodes, namespace=app, affinity=affinity)


def hostname_spreads(tenths: int) -> Iterator[Json]:
    yield from nodes_of(nodes := 500 * tenths)
    for number in range(100 * tenths):
        app = f"app-{number}"
        spread = [samples.zone_spread(topologyKey=HOSTNAME_KEY, labelSelector={"matchLabels": {"app": app}})]
        yield pod_of(app, 0, number % nodes, topologySpreadConstraints=spread)
        yield from (pod_of(app, replica, None, cpu="64", topologySpreadConstraints=spread) for replica in (1, 2, 3))


def different_requests(tenths: int) -> Iterator[Json]:
    yield from nodes_of(100 * tenths)
    yield from (pod_of(f"app-{number}", 0, None, cpu=f"{5000 + number}m") for number in range(300 * tenths))


def lean(tenths: int) -> Iterator[Json]:
    yield from nodes_of(nodes := 100 * tenths)
    yield from (pod_of(f"app-{number // 10}", number % 10, number % nodes) for number in range(3000 * tenths))


SHAPES: list[tuple[str, Shape, list[tuple[str, ...]]]] = [
    ("2,000 workloads kept from their canaries", canaries, [_DRILL, _EXPLAIN]),
    ("2,000 namespaces, all selected", namespaces, [_DRILL]),
    ("5,000 nodes, 3,000 hostname spreads", hostname_spreads, [_EXPLAIN]),
    ("1,000 nodes, 3,000 different requests", different_requests, [_EXPLAIN]),
]


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="zonefix-bench-") as folder:
        for title, shape, commands in SHAPES:
            paths = [write(Path(folder, f"{tenths}.json"), shape(tenths)) for tenths in (10, 1)]
            for words in commands:
                large, small = measure(*([*ZONEFIX, *words, "--from", path] for path in paths))
                yield ratio(f"{words[0]}: {title} / a tenth", large.seconds, small.seconds, MOST_GROWTH)
        path = write(Path(folder, "lean.json"), lean(10))
        ours, base = measure([*ZONEFIX, "scan", "--from", path], [*LOAD, path])
        yield ratio("scan: 30,000 lean pods / json.load", ours.seconds, base.seconds, MOST_TIME)


def write(path: Path, objects: Iterable[Json]) -> str:
    path.write_text(json.dumps({"apiVersion": "v1", "items": list(objects), "kind": "List"}, indent=4))
    return str(path)


def nodes_of(count: int) -> Iterator[Json]:
    return (aks.node(f"node-{number}", aks.ZONES[number % 3], {"agentpool": "apps"}) for number in range(count))


def _apart(term: Json) -> Json:
    return {"podAntiAffinity": {_REQUIRED: [{"topologyKey": HOSTNAME_KEY, **term}]}}


def pod_of(
    app: str, replica: int, node: int | None, *, namespace: str = "shop", cpu: str = "50m", **spec: object
) -> Json:
    owner = {"apiVersion": "apps/v1", "controller": True, "kind": "ReplicaSet", "name": f"{app}-5d9c", "uid": app}
    labels = {"app": app, "pod-template-hash": "5d9c"}
    metadata = {"name": f"{app}-5d9c-{replica}", "namespace": namespace, "labels": labels, "ownerReferences": [owner]}
    spec["containers"] = [{"name": "app", "image": "app", "resources": {"requests": {"cpu": cpu}}}]
    status: Json = {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False"}]}
    if node is not None:
        spec["nodeName"] = f"node-{node}"
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}
