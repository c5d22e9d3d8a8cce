from collections import Counter
from typing import Annotated

import typer

from zonefix_cli import options
from zonefix_cli.errors import FINE, PROBLEMS, CommandError
from zonefix_cli.render.advice import print_labelled
from zonefix_cli.render.terminal import Cell, counted, note, print_json, print_table, styled
from zonefix_cli.sources.load import connect, finish, gaps, load, require
from zonefix_cluster import kinds
from zonefix_cluster.drill import Drill, Fate, Outcome, drill
from zonefix_cluster.geography import NON_ZONAL, in_order, shown, zone_of
from zonefix_cluster.room import Amounts
from zonefix_cluster.state import Cluster, labels_of
from zonefix_cluster.words import listed
from zonefix_core.documents import Json, quote

_COLOURS = {Outcome.DOWN: "red", Outcome.DEGRADED: "red", Outcome.UNKNOWN: "yellow", Outcome.MOVES: "green"}


def run(
    zone: Annotated[str, typer.Argument(metavar="ZONE", help="As nodes are labelled, such as eastus2-1.")],
    namespace: options.Namespace = None,
    _all: options.AllNamespaces = False,
    file: options.From = None,
    disks: options.DiskFiles = None,
    karpenter_version: options.KarpenterVersion = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    output: options.Output = options.Format.TEXT,
) -> None:
    """Say what happens to each workload if a zone fails.

    It only reads: nothing is tainted or deleted. Exit status 1 means that a workload would be degraded or down.
    """
    cluster = load(kinds.PLACEMENT, connect(file, kubeconfig, context), file, disks, karpenter_version)
    require(cluster, kinds.NODE, kinds.POD)
    result = drill(cluster, _zone(cluster, zone))
    fates = [fate for fate in result.fates if namespace in (None, fate.workload.namespace)]
    if output is options.Format.JSON:
        document = {"zone": result.zone, "workloads": list(map(_entry, fates)), "room": _room(result)}
        print_json(document | {"incomplete": gaps(cluster, kinds.PLACEMENT)})
    else:
        _print(result, fates)
    if result.karpenter and result.karpenter.assumed:
        note(f"Karpenter {result.karpenter.name} is {result.karpenter.source}.")
    suffers = any(fate.outcome in (Outcome.DOWN, Outcome.DEGRADED) for fate in fates)
    raise typer.Exit(finish(cluster, kinds.PLACEMENT, PROBLEMS if suffers else FINE))


def _zone(cluster: Cluster, argument: str) -> str:
    zones = sorted({zone_of(labels_of(node)) for node in cluster.all(kinds.NODE)} - {NON_ZONAL})
    if found := next((zone for zone in zones if zone.lower() == argument.strip().lower()), None):
        return found
    known = f"the zones with nodes are {listed(zones)}" if zones else "this cluster has no zonal node"
    fault = "a bare number is a fault domain, not a zone" if argument.isdigit() else f"no node is in {quote(argument)}"
    raise CommandError(f"{fault}; {known}")


def _entry(fate: Fate) -> Json:
    fields = ("outcome", "replicas", "surviving", "reason", "loses_majority")
    return fate.workload._asdict() | {name: getattr(fate, name) for name in fields}


def _room(result: Drill) -> Json:
    def plainly(amounts: Amounts) -> Json:
        return {"cpu": amounts.get("cpu", 0) / 1000, "memory": amounts.get("memory", 0) // 1000}

    return {"requested": plainly(result.wanted), "free": plainly(result.spare)}


def _print(result: Drill, fates: list[Fate]) -> None:
    counts = Counter(fate.outcome for fate in fates)
    summary = ", ".join(f"{counts[each]:,} {each}" for each in Outcome if counts[each]) or "no workloads"
    print(styled(f"If {result.zone} fails ({counted(result.nodes, 'node')}): {summary}", "bold"))
    if affected := [fate for fate in fates if fate.outcome is not Outcome.UNAFFECTED]:
        zones = in_order({result.zone, *(zone for fate in affected for zone in fate.zones)})
        header = ["WORKLOAD", *(shown(zone) + "*" * (zone == result.zone) for zone in zones), "OUTCOME", "LEFT", "WHY"]
        print()
        print_table(header, (_row(fate, zones, result.zone) for fate in affected))
        print()
    if result.wanted:
        print_labelled("Room", _room_sentence(result), indent=0, width=6)
    if result.has_stateful_sets:
        print_labelled(
            "Note",
            "A StatefulSet's pod on an unreachable node is not replaced, nor its disk released, until the node is "
            "deleted or tainted. Once you are sure that a node is off:",
            indent=0,
            width=6,
        )
        print("        kubectl taint node NODE node.kubernetes.io/out-of-service=nodeshutdown:NoExecute")


def _row(fate: Fate, zones: list[str], failed: str) -> list[Cell]:
    owner = fate.workload
    counts = [
        (f"{fate.zones[zone]:,}", "red" * (zone == failed)) if zone in fate.zones else ("-", "dim") for zone in zones
    ]
    return [
        f"{owner.namespace}/{owner.kind.lower()}/{owner.name}",
        *counts,
        (fate.outcome, _COLOURS[fate.outcome]),
        (f"{fate.surviving:,}/{fate.replicas:,}", "red" * fate.loses_majority),
        fate.reason,
    ]


def _room_sentence(result: Drill) -> str:
    def size(amounts: Amounts) -> str:
        return f"{amounts.get('cpu', 0) / 1000:,.1f} CPUs and {amounts.get('memory', 0) / 1000 / 2**30:,.1f} GiB"

    text = f"Across the cluster, the replicas that move request {size(result.wanted)}. "
    text += f"The nodes that they may use have {size(result.spare)} free"
    if all(amount <= result.spare.get(name, 0) for name, amount in result.wanted.items()):
        return f"{text}."
    return f"{text}, which is too little: {'NodePools must add nodes' if result.can_launch else 'some will wait'}."
