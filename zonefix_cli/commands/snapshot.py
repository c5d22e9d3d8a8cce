import json
import sys
from typing import Annotated, Literal

import typer

from zonefix_cli.errors import FINE
from zonefix_cli.options import AllNamespaces, Context, From, Kubeconfig
from zonefix_cli.render.terminal import note
from zonefix_cli.sources.load import connect, finish, load, require
from zonefix_cluster import kinds
from zonefix_cluster.state import Cluster


def run(
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", hidden=True)] = None,
    _all: AllNamespaces = False,
    file: From = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    _output: Annotated[Literal["json"], typer.Option("--output", "-o", help="A snapshot is always JSON.")] = "json",
) -> None:
    """Print what explain, scan, drill and repair need to know of a cluster, to use later with --from.

    It holds names, labels and placement rules. It holds no environment variables, arguments, applied manifests or
    webhook addresses. With --from it cuts a dump down in the same way.
    """
    if namespace:
        note("zonefix: a snapshot holds every namespace, since their pods share nodes; give -n to what reads it")
    cluster = load(kinds.ALL, connect(file, kubeconfig, context), file)
    if file is None:
        require(cluster, kinds.NODE, kinds.POD)
    _print(cluster)
    raise typer.Exit(finish(cluster, kinds.ALL, FINE))


def _print(cluster: Cluster) -> None:
    """One object a line, so that grep and diff work on it."""
    encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
    print(f'{{"apiVersion":"v1","kind":"List","zonefix":{encode(cluster.snapshot_header())},"items":[', end="")
    separator = "\n"
    for kind in kinds.ALL:
        for obj in cluster.all(kind):
            sys.stdout.write(separator + encode(obj))
            separator = ",\n"
    print("\n]}")
