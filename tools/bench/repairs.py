"""How long a replacement takes, with the volume controller at its default 15 s round."""

import statistics
import time
from collections.abc import Iterator

from tools import aks
from tools.bench.measure import Figure
from tools.control_plane import control_plane
from tools.local_webhook import zonefix
from zonefix_core import samples

VOLUMES = 10


def figures() -> Iterator[Figure]:
    with control_plane() as plane:
        for zone in aks.ZONES:
            plane.create(aks.node(zone, zone))
        seconds = []
        for number in range(VOLUMES):
            name = f"data-{number}"
            aks.provision(plane, aks.volume(name, samples.split_terms(), persistentVolumeReclaimPolicy="Delete"))
            started = time.perf_counter()
            done = zonefix("repair", name, "--apply", "--replace", "--kubeconfig", plane.kubeconfig, cwd=plane.folder)
            seconds.append(time.perf_counter() - started)
            done.check_returncode()
    detail = f"median {statistics.median(seconds):.2f} s"
    yield Figure(f"the whole command for one volume, slowest of {VOLUMES}", max(seconds), 3, detail, "s")
