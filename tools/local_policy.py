"""The output of `zonefix policy`, applied to the local control plane as a user would apply it."""

from collections.abc import Iterator
from contextlib import contextmanager

from tools.control_plane import ControlPlane, collection_path
from tools.local_webhook import zonefix
from tools.processes import wait_for
from zonefix_core import labels, samples
from zonefix_core.selectors import volume_terms

API_VERSION = "v1beta1"  # What the local control plane serves.


@contextmanager
def policy_installed(plane: ControlPlane) -> Iterator[str]:
    """The policy in force for the length of a `with` block. Gives its manifests."""
    printed = zonefix("policy", "--api-version", API_VERSION)
    if printed.returncode:
        raise RuntimeError(printed.stderr)
    plane.kubectl("apply", "-f", "-", stdin=printed.stdout)
    try:
        wait_for(lambda: policy_merges(plane), "the policy to load")
        yield printed.stdout
    finally:
        plane.kubectl("delete", "--ignore-not-found", "-f", "-", stdin=printed.stdout)
        wait_for(lambda: not policy_merges(plane), "the policy to unload")


def policy_merges(plane: ControlPlane) -> bool:
    """The webhook never patches a probe, so only a policy can have merged this one."""
    volume = samples.volume(samples.split_terms(), name="policy-probe", labels={labels.PROBE: "true"})
    reply = plane.send("POST", f"{collection_path(volume)}?dryRun=All", volume)
    return reply.status < 300 and volume_terms(reply.json()) != volume_terms(volume)
