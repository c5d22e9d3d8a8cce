"""Loading a cluster into memory, from an API server or from a file."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

from zonefix_cli.errors import FAILED, FINE, CommandError
from zonefix_cli.render.terminal import note
from zonefix_cli.sources.inputs import Inputs
from zonefix_cluster import kinds
from zonefix_cluster.kinds import Kind
from zonefix_cluster.state import Cluster

if TYPE_CHECKING:
    from zonefix_cli.sources.cluster.client import Client


def connect(file: str | None, kubeconfig: str | None, context: str | None) -> "Client | None":
    """A client, unless `--from` takes the cluster's place."""
    if file is None:
        from zonefix_cli.sources.cluster.client import Client  # Work on files need not pay for importing it.

        return Client(kubeconfig, context)
    if kubeconfig or context:
        raise CommandError("--from takes the place of a cluster, so it can't go with --kubeconfig or --context")
    return None


def load(
    wanted: Sequence[Kind],
    client: "Client | None",
    file: str | None = None,
    disks: Sequence[str] | None = None,
    karpenter_version: str | None = None,
) -> Cluster:
    """The wanted kinds from the client, or else all that the file has.

    A forbidden list is recorded, not raised: see `Cluster.knows`, `require` and `finish`.
    """
    inputs = Inputs([file or ""] if client is None else None, disks, karpenter_version=karpenter_version)
    inputs.__dict__["client"] = client
    loaded = inputs.load(cast(Any, wanted))
    loaded.cluster.unread += loaded.doubts
    return cast(Cluster, loaded.cluster)


def require(cluster: Cluster, *needed: Kind) -> None:
    """Stop unless these kinds are known."""
    for kind in needed:
        if not cluster.knows(kind):
            raise CommandError(_gap(cluster, kind))


def gaps(cluster: Cluster, wanted: Iterable[Kind]) -> list[str]:
    """What the answers had to do without. The CRDs only hint at a version, so they don't count."""
    unread: list[str] = cast(Any, cluster).unread
    return [_gap(cluster, kind) for kind in wanted if cluster.lacks(kind) and kind is not kinds.DEFINITION] + unread


def finish(cluster: Cluster, wanted: Sequence[Kind], status: int) -> int:
    """Say what was missing, and give an exit status that is never a clean bill of health if anything was."""
    missing = gaps(cluster, wanted)
    sys.stdout.flush()
    for gap in missing:
        note(f"zonefix: incomplete: {gap}")
    refused = any(kind.name in cluster.refused for kind in wanted if kind is not kinds.DEFINITION)
    return FAILED if refused or (missing and status == FINE) else status


def _gap(cluster: Cluster, kind: Kind) -> str:
    if kind.name in cluster.refused:
        return f"can't list {kind.resource}: {cluster.refused[kind.name]}"
    return f"{cluster.why_unknown(kind)}; add them to kubectl get, or use zonefix snapshot"
