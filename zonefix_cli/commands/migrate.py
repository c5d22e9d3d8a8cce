import re
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from zonefix_cli import options
from zonefix_cli.errors import FAILED, FINE, PROBLEMS, CommandError
from zonefix_cli.operations.api import Api
from zonefix_cli.operations.interrupts import deferring_interrupts
from zonefix_cli.operations.journal import DEFAULT_FOLDER, Journal
from zonefix_cli.operations.migration_session import Options, Session
from zonefix_cli.render import migrate as render
from zonefix_cli.render.terminal import print_json
from zonefix_cli.sources.cluster.client import Client
from zonefix_cli.sources.cluster.live import read_live
from zonefix_cli.sources.inputs import Inputs
from zonefix_cli.sources.loaded import Loaded
from zonefix_cluster.migrate import parameters
from zonefix_cluster.migrate.leftovers import Leftover, LeftoverKind, leftovers
from zonefix_cluster.migrate.plan import Action, Plan
from zonefix_cluster.migrate.planner import plan_replicas
from zonefix_cluster.migrate.record import FORMAT, Aim
from zonefix_cluster.operations import hold
from zonefix_cluster.operations.steps import Status
from zonefix_cluster.operations.targets import Selected, TargetError, Targets, parse_target
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.geography import geography_of, zone_number
from zonefix_cluster.snapshot.kind import Kind
from zonefix_cluster.snapshot.kinds.controller import DEPLOYMENT, STATEFUL_SET
from zonefix_cluster.wording import listed
from zonefix_core.azure_disk import is_zrs
from zonefix_core.documents import Json, quote

_WANTED = [kind for kind in kinds.ALL if kind is not kinds.EVENT and kind.group != hold.GROUP]
_UNITS = {"s": 1, "m": 60, "h": 3600}


def run(
    names: Annotated[
        list[str],
        typer.Argument(metavar="TARGET...", help="pvc/NAME, statefulset/NAME, deployment/NAME, or a volume's name."),
    ],
    sku: Annotated[str | None, typer.Option("--sku", metavar="SKU", help="The copy's, such as Premium_ZRS.")] = None,
    zone: Annotated[
        str | None, typer.Option("--zone", metavar="ZONE", help="The zone of an LRS copy, such as eastus2-2.")
    ] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Make the changes, rather than only plan them.")] = False,
    evict: Annotated[
        bool, typer.Option("--evict", help="Free a disk that is in use, by evicting one replica at a time.")
    ] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Bind the old disk again. Later writes stay on the copy.")
    ] = False,
    journal: Annotated[Path, typer.Option(metavar="DIR", help="Where each claim is saved first.")] = DEFAULT_FOLDER,
    snapshot_class: Annotated[
        str | None, typer.Option(metavar="NAME", help="The VolumeSnapshotClass. By default one is found, or made.")
    ] = None,
    timeout: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="How long a snapshot or a restore may take: 30m, or 10h for Premium SSD v2 and Ultra."
        ),
    ] = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="The namespace of the targets.")
    ] = None,
    files: options.FromPaths = None,
    disks: options.DiskFiles = None,
    aks: options.AksFile = None,
    azure: options.Azure = False,
    karpenter_version: options.KarpenterVersion = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    output: options.Output = options.Format.TEXT,
) -> None:
    """Plan, and with --apply make, a copy of a claim's disk as ZRS or in another zone, and give it to the claim.

    The pod is down while its disk is copied. The old disk and the snapshot are never deleted. If a run is cut short,
    the same command finishes it.

    \b
    Example:
      zonefix migrate statefulset/db -n shop --sku Premium_ZRS
      zonefix migrate statefulset/db -n shop --sku Premium_ZRS --apply --evict
    """
    if files and apply:
        raise CommandError("--apply needs a cluster, so it can't go with --from")
    if not (sku or zone or undo):
        raise CommandError("say where to: --sku, such as Premium_ZRS, or --zone")
    sku, seconds = _sku(sku, zone), _seconds(timeout)
    inputs = Inputs(files, disks, aks, azure, karpenter_version, kubeconfig, context)
    loaded = inputs.load(_WANTED)
    loaded.require(kinds.CLAIM, kinds.VOLUME, kinds.POD, kinds.NODE)
    if cloud := geography_of(loaded.cluster).other_cloud:
        raise CommandError(f"this cluster is not on Azure, but on {cloud}, and only Azure disks can be migrated")
    # An undo may be asked for by adding the flag to the command that it undoes.
    aim = Aim(undo=True) if undo else Aim(sku=sku, zone=_zone(loaded.cluster, zone))

    if inputs.client is None:
        selected = _select(names, loaded.cluster, [], namespace, None)
        plans = [plan for replica in plan_replicas(loaded.cluster, aim, None, selected) for plan in replica]
        left = _left(loaded.cluster, plans)
    else:
        wanted = Options(aim, evict, snapshot_class, seconds)
        plans, left = _on_cluster(inputs, loaded, names, namespace, wanted, journal, apply=apply)

    if output is options.Format.JSON:
        print_json(render.as_json(plans, left, inputs.flags) | loaded.json())
    else:
        render.print_text(plans, left, inputs.flags, applied=apply, is_live=not files, undo=undo)
    raise typer.Exit(loaded.finish(_exit_status(plans)))


def _on_cluster(
    inputs: Inputs,
    loaded: Loaded,
    names: list[str],
    namespace: str | None,
    wanted: Options,
    folder: Path,
    *,
    apply: bool,
) -> tuple[list[Plan], list[Leftover]]:
    assert inputs.client is not None
    api = Api(inputs.client)
    journal = Journal(folder, FORMAT, api.cluster_id)
    if apply and loaded.incomplete:
        raise CommandError(f"nothing was changed, because {loaded.incomplete[0]}")
    with journal.locked() if apply else nullcontext():
        journal.read()
        # A claim that a migration has deleted is only in the journal, and must not be forgotten.
        absent = [move.claim for record in journal.last_records().values() if record.is_open for move in record.moves]
        selected = _select(names, loaded.cluster, absent, namespace, inputs.client.namespace)
        session = Session(api, journal, wanted, selected)
        if not apply:
            plans = session.plan(loaded.cluster)
            return plans, _left(loaded.cluster, plans)
        with deferring_interrupts() as interrupts:
            plans = session.apply(loaded.cluster, lambda: _read_again(api.client, loaded.cluster, _WANTED), interrupts)
    with suppress(CommandError):  # What became of each claim must be said even if the cluster has gone.
        return plans, _left(read_live(api.client, [kinds.CLAIM, kinds.VOLUME]), plans)
    return plans, []


def _read_again(client: Client, first: Cluster, wanted: list[Kind[Any]]) -> Cluster:
    """Azure's records are kept from the first reading, since they may have come from stdin."""
    cluster = read_live(client, wanted)
    cluster.disks, cluster.aks, cluster.karpenter_version = first.disks, first.aks, first.karpenter_version
    return cluster


def _select(
    names: list[str], cluster: Cluster, absent: list[Json], namespace: str | None, current: str | None
) -> list[Selected]:
    of_kinds: Iterable[Any] = (kinds.VOLUME, kinds.CLAIM, kinds.POD, STATEFUL_SET, DEPLOYMENT)
    try:
        targets = Targets([*absent, *(each for kind in of_kinds for each in cluster.all(kind))])
        return targets.resolve(list(map(parse_target, names)), namespace, current)
    except TargetError as error:
        raise CommandError(str(error)) from None


def _left(cluster: Cluster, plans: list[Plan]) -> list[Leftover]:
    """Not of a claim that is yet to move, whose undo would need the old disk."""
    keys = {plan.key for plan in plans if plan.action is Action.NONE or plan.status in (Status.DONE, Status.FAILED)}
    found = [each for each in leftovers(cluster) if (each.namespace, each.claim) in keys]
    return [each for each in found if each.kind is not LeftoverKind.UNFINISHED]  # The plans say that.


def _sku(given: str | None, zone: str | None) -> str:
    if given is None:
        return ""
    if not (sku := parameters.spelled(given)):
        raise CommandError(f"{quote(given)} is not a disk SKU; they are {', '.join(parameters.SKUS)}")
    if zone and is_zrs(sku):
        raise CommandError(f"a {sku} disk is in every zone, so it can't go with --zone")
    return sku


def _zone(cluster: Cluster, given: str | None) -> str:
    """As nodes are labelled, or by its number, as az takes it."""
    if given is None:
        return ""
    zones = geography_of(cluster).zones
    if found := next((zone for zone in zones if given.strip().lower() in {zone, zone_number(zone)} - {""}), None):
        return found
    known = f"its zones are {listed(zones)}" if zones else "nothing shows that its region has zones"
    raise CommandError(f"this cluster has no zone {quote(given)}; {known}")


def _seconds(given: str | None) -> float | None:
    if given is None:
        return None
    if not (found := re.fullmatch(r"([1-9][0-9]{0,5})([smh])", given)):
        raise CommandError(f"--timeout should look like 90s, 45m or 12h, not {quote(given)}")
    return int(found[1]) * _UNITS[found[2]]


def _exit_status(plans: list[Plan]) -> int:
    if any(plan.status is Status.FAILED for plan in plans):
        return FAILED
    is_settled = (
        plan.status is Status.DONE or (plan.action is Action.NONE and not plan.remedy.steps) for plan in plans
    )
    return FINE if all(is_settled) else PROBLEMS
