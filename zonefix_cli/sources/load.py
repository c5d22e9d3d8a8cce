"""Loading a cluster into memory, from an API server or from a file."""

import gc
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from zonefix_cli.errors import FAILED, FINE, CommandError
from zonefix_cli.render.terminal import note
from zonefix_cli.sources.files.dumps import read_disks, read_dump
from zonefix_cluster import kinds
from zonefix_cluster.karpenter import parse_version
from zonefix_cluster.kinds import Kind
from zonefix_cluster.shapes import InputError
from zonefix_cluster.state import Cluster
from zonefix_core.documents import Json, quote

if TYPE_CHECKING:
    from zonefix_cli.sources.cluster.client import Client

_QUIET_SECONDS = 2.0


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
    version = None if karpenter_version is None else parse_version(karpenter_version)
    if karpenter_version is not None and version is None:
        raise CommandError(f"--karpenter-version should look like 1.12.1, not {quote(karpenter_version)}")
    # Millions of objects with no cycles among them: looking for cycles would double the time.
    gc.disable()
    try:
        cluster = Cluster() if client else read_dump(file or "")
        for path in disks or ():
            read_disks(path, cluster.disks)
        if client:
            _read_live(client, wanted, cluster)
    finally:
        gc.freeze()
        gc.enable()
    cluster.karpenter_version = version
    return cluster


def require(cluster: Cluster, *needed: Kind) -> None:
    """Stop unless these kinds are known."""
    for kind in needed:
        if not cluster.knows(kind):
            raise CommandError(_gap(cluster, kind))


def gaps(cluster: Cluster, wanted: Iterable[Kind]) -> list[str]:
    """What the answers had to do without. The CRDs only hint at a version, so they don't count."""
    return [_gap(cluster, kind) for kind in wanted if cluster.lacks(kind) and kind is not kinds.DEFINITION]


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


def _read_live(client: "Client", wanted: Sequence[Kind], cluster: Cluster) -> None:
    from zonefix_cli.sources.cluster.client import ApiError

    last_word = time.monotonic()
    for kind in wanted:
        try:
            for count, obj in enumerate(_objects(client, kind), 1):
                cluster.add(obj)
                if time.monotonic() - last_word > _QUIET_SECONDS:
                    note(f"reading {kind.resource}: {count:,} so far")
                    last_word = time.monotonic()
        except InputError as error:
            raise CommandError(f"{client.server} sent {error}") from None
        except ApiError as error:
            if error.status != 403:
                raise
            cluster.refused[kind.name] = str(error).partition(": ")[2]
        else:
            cluster.listed.add(kind.name)


def _objects(client: "Client", kind: Kind) -> Iterator[Json]:
    from zonefix_cli.sources.cluster.client import ApiError

    root = f"/apis/{kind.group}" if kind.group else "/api"
    if kind.only:
        yield from filter(None, (client.find(f"{root}/v1/{kind.resource}/{name}") for name in kind.only))
    elif kind is not kinds.NODE_POOL:
        yield from client.items(f"{root}/v1/{kind.resource}")
    # Discovery is open to every user, so a cluster without Karpenter needs no right to list NodePools.
    elif group := client.find(root):
        try:
            yield from client.items(f"{root}/{group['preferredVersion']['version']}/{kind.resource}")
        except ApiError as error:
            if error.status != 404:
                raise
