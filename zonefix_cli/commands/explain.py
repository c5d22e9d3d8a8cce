from collections import Counter
from collections.abc import Iterator
from typing import Annotated

import typer

from zonefix_cli import options
from zonefix_cli.errors import FINE, PROBLEMS, CommandError
from zonefix_cli.render.advice import print_labelled, sentence, shell_for
from zonefix_cli.render.terminal import Cell, counted, note, plain, print_json, print_table, styled
from zonefix_cli.sources.load import connect, finish, gaps, load, require
from zonefix_cluster import grid, kinds
from zonefix_cluster.case import Cause
from zonefix_cluster.explain import Diagnosis, explain, explain_all
from zonefix_cluster.geography import shown
from zonefix_cluster.placement import Model
from zonefix_cluster.state import Cluster, is_terminating, name_of, namespace_of, phase_of
from zonefix_cluster.words import listed
from zonefix_core.azure_disk import is_disk_volume
from zonefix_core.documents import Json, quote

_COLOURS = {Cause.WAITING_FOR_NODE: "green", Cause.NOT_ZONE_RELATED: "yellow", Cause.UNKNOWN: "yellow"}


def run(
    pod: Annotated[str | None, typer.Argument(metavar="[POD]", help="NAME or NAMESPACE/NAME.")] = None,
    namespace: options.Namespace = None,
    _all: options.AllNamespaces = False,
    file: options.From = None,
    disks: options.DiskFiles = None,
    karpenter_version: options.KarpenterVersion = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    output: options.Output = options.Format.TEXT,
) -> None:
    """Say why a pod, or every stuck pod, can't start, and what to do next.

    It only reads. Exit status 1 means that a pod is stuck.
    """
    client = connect(file, kubeconfig, context)
    cluster = load(kinds.PLACEMENT, client, file, disks, karpenter_version)
    require(cluster, kinds.POD)
    model, shell = Model(cluster), shell_for(kubeconfig, context, file, disks)
    chosen = None if pod is None else _find(cluster, pod, namespace or (client.namespace if client else None))
    if chosen is None:
        diagnoses = explain_all(model, shell, namespace)
    else:
        diagnoses = list(filter(None, [explain(model, chosen, shell)]))

    missing = gaps(cluster, kinds.PLACEMENT)
    if output is options.Format.JSON:
        print_json({"pods": list(map(_entry, diagnoses)), "incomplete": missing})
    elif diagnoses:
        _print(diagnoses)
    elif missing:
        print("Found no stuck pod, but could not check everything.")
    else:
        print(plain(_all_clear(model, chosen, namespace)))
    if diagnoses and model.places.pools and model.places.karpenter.assumed:
        note(f"Karpenter {model.places.karpenter.name} is {model.places.karpenter.source}.")
    raise typer.Exit(finish(cluster, kinds.PLACEMENT, PROBLEMS if diagnoses else FINE))


def _find(cluster: Cluster, argument: str, namespace: str | None) -> Json:
    prefix, _, name = argument.rpartition("/")
    if prefix not in ("", "pod", "pods", "po"):
        namespace = prefix
    if found := cluster.get(kinds.POD, name, namespace or "default"):
        return found
    namesakes = [each for each in cluster.all(kinds.POD) if name_of(each) == name]
    if namespace is None and len(namesakes) == 1:  # A file has no current namespace.
        return namesakes[0]
    hint = f"; there is one in {listed(sorted(map(namespace_of, namesakes)))}, so pass -n" if namesakes else ""
    raise CommandError(f"no pod {quote(name)} in namespace {namespace or 'default'}{hint}")


def _all_clear(model: Model, pod: Json | None, namespace: str | None) -> str:
    if pod is None:
        pods = [each for each in model.cluster.all(kinds.POD) if namespace in (None, namespace_of(each))]
        text = f"No pod is stuck, of {counted(len(pods), 'pod')}{f' in namespace {namespace}' if namespace else ''}."
    else:
        node = pod["spec"].get("nodeName")
        place = model.places.index.get(node)
        where = (f" on node {node}" if node else "") + (
            "" if place is None else f" ({shown(model.places.zones[place])})"
        )
        state = "Terminating" if is_terminating(pod) else phase_of(pod) or "scheduled"
        text = f"{namespace_of(pod)}/{name_of(pod)} is not waiting for a place: it is {state}{where}."
        pods = [pod]
    return " ".join([text, *_caveats(model, pods)])


def _caveats(model: Model, pods: list[Json]) -> Iterator[str]:
    """What is no matter of placement, and yet may be what the user is looking for."""
    places = model.places
    dead = {name_of(node) for node in places.nodes_in(~places.working)}
    if stranded := [name_of(pod) for pod in pods if is_terminating(pod) and pod["spec"].get("nodeName") in dead]:
        yield (
            f"But {listed(stranded)} can't finish terminating on a node that is not Ready. A StatefulSet replaces no "
            "such pod until its node is deleted, or is known to be off and tainted node.kubernetes.io/out-of-service."
        )
    starting = (pod for pod in pods if phase_of(pod) == "Pending" and pod["spec"].get("volumes"))
    needs = (need for pod in starting for need in model.storage.needs(pod).found)
    if unchecked := sorted({need.name for need in needs if is_disk_volume(need.source) and not need.disk}):
        yield f"If a scheduled pod's disk won't attach, give --disks the az disk list output for {listed(unchecked)}."


def _entry(diagnosis: Diagnosis) -> Json:
    return {
        "namespace": diagnosis.namespace,
        "name": diagnosis.name,
        "cause": diagnosis.cause,
        "message": diagnosis.message,
        "remedy": str(diagnosis.step),
    }


def _print(diagnoses: list[Diagnosis]) -> None:
    """The replicas of a workload that are stuck in the same way are one entry."""
    groups: dict[object, list[Diagnosis]] = {}
    for each in diagnoses:
        groups.setdefault((each.workload, each.cause, each.message), []).append(each)
    for first, *others in groups.values():
        heading = f"{first.namespace}/{first.name}"
        if others:
            heading += f" and {len(others):,} more of {first.workload.kind} {first.workload.name}"
        print(f"{styled(heading, 'bold')}  {styled(first.cause, _COLOURS.get(first.cause, 'red'))}\n")
        if first.grid.rows:
            rows = [[row.label, *map(_cell, row.cells)] for row in first.grid.rows]
            print_table(["", *map(shown, first.grid.zones)], rows, indent="  ")
            print()
        print_labelled("Why", sentence(first.message), width=6)
        print_labelled("Next", sentence(first.step.advice + ":" * bool(first.step.commands)), width=6)
        for command in first.step.commands:
            print(f"          {styled(command, 'blue')}")
        print()
    if len(groups) > 1:
        causes = Counter(each.cause for each in diagnoses)
        print(
            f"{counted(len(diagnoses), 'stuck pod')}: "
            + ", ".join(f"{count:,} {cause}" for cause, count in causes.most_common())
        )


def _cell(cell: grid.Cell) -> Cell:
    return (cell.text or "yes", "green") if cell.allows else (cell.text or "-", "red")
