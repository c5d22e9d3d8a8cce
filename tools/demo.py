"""`make demo`: a ZRS volume and its pod on a real local control plane, without zonefix and with it."""

import base64
import json
import signal
import ssl
import sys

import jsonpatch
import urllib3

from tools import aks, toolchain
from tools.control_plane import ControlPlane, Json, control_plane
from tools.local_webhook import installed, serving, zonefix
from tools.processes import wait_for
from zonefix_core import samples
from zonefix_core.review import review_of
from zonefix_core.selectors import expressions, volume_terms
from zonefix_core.zones import STANDARD_KEY

WANTED_ZONE = aks.ZONES[1]


def show_affinity(volume: Json) -> None:
    terms = [expressions(term)[0] for term in volume_terms(volume)]
    for number, each in enumerate(terms, 1):
        print(f"  term {number}: {each['key']} {each['operator']} {json.dumps(each['values'])}")
    verdict = "includes" if WANTED_ZONE in (terms[0]["values"] or ()) else "lacks"
    print(f"  The first term, which Karpenter favours, {verdict} {WANTED_ZONE}.")


def run_workload(plane: ControlPlane, name: str) -> None:
    volume = aks.volume(name, samples.split_terms())
    aks.provision(plane, volume)
    show_affinity(plane.get(volume))
    pod = plane.create(aks.pod(name, name, nodeSelector={STANDARD_KEY: WANTED_ZONE}))
    node: str = wait_for(lambda: plane.get(pod)["spec"].get("nodeName"), "the pod to be scheduled")
    print(f"  A pod held to {WANTED_ZONE} lands on {node}.")


def on_control_plane() -> None:
    print("Starting etcd, kube-apiserver, kube-scheduler and kube-controller-manager on loopback...", flush=True)
    with control_plane() as plane:
        for zone in aks.ZONES:
            plane.create(aks.node(f"node-in-{zone}", zone))
        print("\nWithout zonefix, a ZRS volume is stored as the Azure Disk driver writes it:")
        run_workload(plane, "without-zonefix")
        with installed(plane):
            print("\nWith zonefix, the same volume is stored as:")
            run_workload(plane, "with-zonefix")
            verified = zonefix("verify", "--kubeconfig", plane.kubeconfig)
            print(f"\n$ zonefix verify\n{verified.stdout}{verified.stderr}")
            verified.check_returncode()
    print(
        "The pod lands both times: the two forms select the same nodes, and here zone 2 already has one.\n"
        "They differ when Karpenter, which this demo doesn't run, must launch the node (docs/karpenter.md).\n"
        "Everything has been stopped and removed."
    )


def through_the_webhook_alone() -> None:
    volume = aks.volume("data", samples.split_terms())
    print("\nA ZRS volume as the Azure Disk driver writes it:")
    show_affinity(volume)
    with serving() as server:
        pool = urllib3.PoolManager(ssl_context=ssl.create_default_context(cafile=server.certificates.ca))
        reply = pool.request("POST", f"{server.url}/mutate/{server.token}", json=review_of(volume, uid="demo")).json()
    print("\nThe same volume with the patch from `zonefix serve`:")
    show_affinity(jsonpatch.apply_patch(volume, json.loads(base64.b64decode(reply["response"]["patch"]))))


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that the servers are stopped.
    try:
        on_control_plane()
    except toolchain.UnsupportedPlatformError as error:
        print(f"{error}, so this shows the review through `zonefix serve` alone.")
        through_the_webhook_alone()


if __name__ == "__main__":
    try:
        main()
    except toolchain.ToolchainError as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)
