"""Putting many objects on the real control plane, and reading them back as the commands do."""

from concurrent.futures import ThreadPoolExecutor

from tools import aks
from tools.processes import wait_for
from zonefix_cli.sources.cluster.client import Client
from zonefix_cli.sources.cluster.live import read_live
from zonefix_cluster.snapshot import kinds
from zonefix_core.documents import dig


def in_parallel(action, objects):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(action, objects))


def listing(plane, resource, query=""):
    return plane.request("GET", f"/api/v1/{resource}{query}")["items"]


def read(plane):
    return read_live(Client(str(plane.kubeconfig), None), kinds.ALL)


def is_refused(pod):
    return any(each.get("reason") == "Unschedulable" for each in dig(pod, "status", "conditions") or ())


def wait_until_bound(plane):
    def bound():
        claims = listing(plane, "persistentvolumeclaims")
        return all(each["status"]["phase"] == "Bound" for each in claims if each["spec"].get("volumeName"))

    wait_for(bound, "the claims to bind", timeout=120)


def let_scheduler_catch_up(plane, name):
    """It hears of each kind in order, so a pod that needs the newest node and claim proves that it knows the rest."""
    node = aks.node(name, "0", {"marker": name}, taints=[{"key": "marker", "effect": "NoSchedule"}])
    volume = aks.volume(name, None, claimRef={"namespace": "default", "name": name})
    pod = aks.pod(name, name, nodeSelector={"marker": name}, tolerations=[{"key": "marker", "operator": "Exists"}])
    for each in (node, volume, aks.claim(name, name)):
        plane.create(each)
    wait_until_bound(plane)
    plane.create(pod)
    wait_for(lambda: plane.get(pod)["spec"].get("nodeName"), "the scheduler to catch up")
    plane.delete(pod)
