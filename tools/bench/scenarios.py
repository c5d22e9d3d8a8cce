"""The simulator on clusters where no two workloads request the same, and on one with nothing in it to skip."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools import aks
from tools.bench.dumps import LOAD, MOST_GROWTH, MOST_TIME, measure
from tools.bench.growth import lean, nodes_of, pod_of, write
from tools.bench.measure import Figure, ratio
from tools.control_plane import Json
from tools.local_webhook import ZONEFIX
from zonefix_core import samples
from zonefix_core.selectors import HOSTNAME_KEY
from zonefix_core.zones import STANDARD_KEY

_MOST_DRILLS = 3.0  # What `plan` may cost.
_UNREACHABLE = [{"key": "node.kubernetes.io/unreachable", "effect": each} for each in ("NoSchedule", "NoExecute")]


def autoscaled_requests(tenths: int, *, zone_is_down: bool = False) -> Iterator[Json]:
    """As under a VPA. The nodes are 60% full, so those of two zones are 90% full. Most workloads have a hard spread."""
    chance, nodes = random.Random(7), list(nodes_of(count := 100 * tenths - 1))
    for node in nodes:
        node["status"]["allocatable"] = {"cpu": "15", "memory": "60Gi", "pods": "110"}
        if zone_is_down and node["metadata"]["labels"][STANDARD_KEY] == aks.ZONES[0]:
            node["spec"]["taints"] = _UNREACHABLE
            node["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    yield from nodes
    for number in range(500 * tenths):
        app = f"app-{number}"
        requests = {"cpu": f"{chance.randrange(50, 550)}m", "memory": f"{chance.randrange(100, 2000)}Mi"}
        key, policy = chance.choice([STANDARD_KEY, STANDARD_KEY, HOSTNAME_KEY]), chance.choice(["Honor", "Ignore"])
        spread = samples.zone_spread(
            topologyKey=key, nodeTaintsPolicy=policy, labelSelector={"matchLabels": {"app": app}}
        )
        for replica in range(6):
            node_number = (6 * number + replica) % count
            pod = pod_of(app, replica, node_number, topologySpreadConstraints=[spread] if number % 5 else [])
            pod["spec"]["containers"][0]["resources"]["requests"] = requests
            if zone_is_down and node_number % 3 == 0:  # It never finishes terminating, and its successor is Pending.
                successor = pod_of(app, replica + 6, None)
                yield successor | {"spec": {key: value for key, value in pod["spec"].items() if key != "nodeName"}}
                pod["metadata"]["deletionTimestamp"] = "2026-01-31T12:00:00Z"
            yield pod


def unprepared(tenths: int) -> Iterator[Json]:
    """One workload in seven misses its objective: it is piled up, pinned, has one disk, or two voters in a zone."""
    chance, nodes = random.Random(7), list(nodes_of(count := 100 * tenths - 1))
    for node in nodes:
        node["status"]["allocatable"] = {"cpu": "15", "memory": "60Gi", "pods": "110"}
    yield from nodes
    for number in range(500 * tenths):
        app, cpu = f"app-{number}", f"{chance.randrange(50, 450)}m"
        shapes: dict[int, tuple[str, tuple[int, ...], Json]] = {
            0: ("Deployment", (0, 0, 0), {}),
            7: ("Deployment", (1, 1), {"nodeSelector": {STANDARD_KEY: aks.ZONES[1]}}),
            14: ("StatefulSet", (2,), {}),
            21: ("StatefulSet", (0, 0, 1), {}),
        }
        kind, zones, spec = shapes.get(number % 28, ("Deployment", (0, 1, 2) * 2, {}))
        for replica, zone in enumerate(zones):
            pod = pod_of(app, replica, 3 * chance.randrange(count // 3) + zone, cpu=cpu, **spec)
            if kind == "StatefulSet":
                yield from _with_disk(pod, app, replica, aks.ZONES[zone])
            yield pod
        labels = {"app": app}
        template = {"metadata": {"labels": labels}, "spec": {"containers": pod["spec"]["containers"], **spec}}
        body = {"replicas": len(zones), "selector": {"matchLabels": labels}, "template": template}
        yield {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": app, "namespace": "shop"}, "spec": body}


def _with_disk(pod: Json, app: str, ordinal: int, zone: str) -> Iterator[Json]:
    """Makes a pod that of a StatefulSet, and yields its volume and claim."""
    claim, bound = f"data-{app}-{ordinal}", {"status": {"phase": "Bound"}}
    pod["metadata"] |= {"name": f"{app}-{ordinal}", "labels": {"app": app, "app.kubernetes.io/name": "etcd"}}
    pod["metadata"]["ownerReferences"][0] |= {"kind": "StatefulSet", "name": app}
    pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
    yield aks.volume(claim, [samples.term(zone)], "Premium_LRS", claimRef={"namespace": "shop", "name": claim}) | bound
    yield aks.claim(claim, claim, "shop") | bound


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="zonefix-bench-") as folder:
        for tenths in (1, 10):
            path = write(Path(folder, "unprepared.json"), unprepared(tenths))
            plan, drill = measure(*([*ZONEFIX, each, "--from", path] for each in ("plan", "drill")))
            title = f"plan / drill of all zones: {500 * tenths:,} workloads"
            yield ratio(title, plan.seconds, drill.seconds, _MOST_DRILLS)
        for title, words, zone_is_down in (
            ("drill of all zones", ["drill"], False),
            ("what-if --upgrade-pool", ["what-if", "--upgrade-pool", "apps"], False),
            ("report", ["report"], False),
            ("report with a zone down", ["report"], True),
        ):
            paths = (
                write(Path(folder, f"vpa-{size}.json"), autoscaled_requests(size, zone_is_down=zone_is_down))
                for size in (10, 1)
            )
            large, small = measure(*([*ZONEFIX, *words, "--from", path] for path in paths))
            yield ratio(f"{title}: 30,000 pods / 3,000", large.seconds, small.seconds, MOST_GROWTH)
        path = write(Path(folder, "lean.json"), lean(10))
        drills = ([*ZONEFIX, "drill", *zones, "--from", path] for zones in (aks.ZONES[:1], ()))
        base, one, every = measure([*LOAD, path], *drills)
        for title, ours, target in (("one zone", one, MOST_TIME), ("all zones", every, None)):
            yield ratio(f"drill of {title}: 30,000 lean pods / json.load", ours.seconds, base.seconds, target)
