from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from zonefix_cli import options
from zonefix_cli.errors import FAILED, FINE, PROBLEMS, CommandError
from zonefix_cli.operations.api import Api
from zonefix_cli.operations.eviction import find_unlisted_holds
from zonefix_cli.operations.journal import DEFAULT_FOLDER
from zonefix_cli.operations.repair_journals import Journals
from zonefix_cli.operations.repair_session import RepairSession
from zonefix_cli.operations.unfinished_runs import unfinished_run_warnings
from zonefix_cli.render import repair as render
from zonefix_cli.render.terminal import note, print_json
from zonefix_cli.sources.inputs import Inputs
from zonefix_cli.sources.loaded import Loaded
from zonefix_cluster.operations.holds_left import HOLD_KINDS, holds_left
from zonefix_cluster.operations.repair.change import RepairAction, VolumeChange
from zonefix_cluster.operations.repair.held_claims import heeding_holds, held_without_a_volume
from zonefix_cluster.operations.repair.plan import RepairPlan, Scope
from zonefix_cluster.operations.repair.planner import Planner
from zonefix_cluster.operations.repair.selection import Selection, without_a_volume
from zonefix_cluster.operations.steps import RunStatus
from zonefix_cluster.operations.targets import Selected, TargetError, parse_target
from zonefix_cluster.remedies.unattachable_disks import with_way_out
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.objects import name_of
from zonefix_core.documents import Json

_WANTED = (
    kinds.POD,
    *kinds.CONTROLLERS,
    kinds.CLAIM,
    kinds.VOLUME,
    kinds.ATTACHMENT,
    kinds.NODE,
    kinds.NODE_POOL,
)
_TARGETS = "pvc/NAME, statefulset/NAME or deployment/NAME, in -n; or a volume's name."


def run(
    names: Annotated[list[str] | None, typer.Argument(metavar="[TARGET...]", help=_TARGETS)] = None,
    every: Annotated[bool, typer.Option("--all", help="Every volume that no other tool manages.")] = False,
    apply: Annotated[bool, typer.Option("--apply", help="Make the changes, rather than only plan them.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Allow deleting and recreating a volume object.")] = False,
    evict: Annotated[
        bool, typer.Option("--evict", help="Free a volume that is in use by evicting its pod, one replica at a time.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Restore the affinity that the journal recorded.")] = False,
    journal: Annotated[Path, typer.Option(metavar="DIR", help="Where each volume is saved first.")] = DEFAULT_FOLDER,
    disks: options.DiskFiles = None,
    aks: options.AksFile = None,
    azure: options.Azure = False,
    files: options.FromPaths = None,
    karpenter_version: options.KarpenterVersion = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    namespace: options.Namespace = None,
    _all: options.AllNamespaces = False,
    output: options.Output = options.Format.TEXT,
) -> None:
    """Plan, and with --apply make, fixes to the affinity of existing volumes.

    It never deletes a claim or a disk, and stops a pod only with --evict. If a run is cut short, the same command
    finishes it.

    \b
    Example:
      zonefix repair statefulset/db -n shop --evict
      zonefix repair statefulset/db -n shop --evict --apply --replace
    """
    if names and every:
        raise CommandError("name volumes or give --all, not both")
    if replace and not (names or every):
        raise CommandError("--replace needs the volumes' names, or --all")
    if files and (apply or undo):
        raise CommandError("--apply and --undo need a cluster, so they can't go with --from")
    inputs = Inputs(files, disks, aks, azure, karpenter_version, kubeconfig, context)
    journal_flags = () if journal == DEFAULT_FOLDER else ("--journal", str(journal))
    scope = Scope(replace=replace, every=every, evict=evict, undo=undo, journal_flags=journal_flags)
    try:
        selection = Selection([parse_target(each) for each in names or ()], namespace)
        if files:
            loaded, plans = _from_files(inputs, selection, scope)
        else:
            loaded, plans = _from_cluster(inputs, selection, scope, journal, apply=apply)
    except TargetError as error:
        raise CommandError(str(error)) from None

    if output is options.Format.JSON:
        print_json({"volumes": render.rows(plans, loaded.cluster, inputs), **loaded.json()})
    else:
        loaded.print_opening(inputs.flags)
        render.print_plans(
            [plan for plan in plans if names or plan.action is not RepairAction.NONE], loaded.cluster, inputs
        )
        render.print_summary(plans, is_complete=not loaded.incomplete)
        if not apply:
            render.print_how_to_apply(plans, has_targets=bool(names), is_live=not inputs.files)
    raise typer.Exit(loaded.finish(_exit_status(plans)))


def _from_files(inputs: Inputs, selection: Selection, scope: Scope) -> tuple[Loaded, list[RepairPlan]]:
    loaded = _load(inputs, selection)
    cluster = loaded.cluster
    chosen, named = _choose(selection, loaded)
    state = state_of(cluster)
    planner = Planner(cluster, scope._replace(named=named), state=state)
    plans = []
    for each in chosen:
        volume = cluster.get(kinds.VOLUME, each.volume)
        plans.append(with_way_out(planner.repair(volume), state) if volume else without_a_volume(each, cluster))
    holds = holds_left(cluster)
    return loaded, heeding_holds(plans, holds) + held_without_a_volume(selection, plans, holds)


def _from_cluster(
    inputs: Inputs, selection: Selection, scope: Scope, folder: Path, *, apply: bool
) -> tuple[Loaded, list[RepairPlan]]:
    for warning in unfinished_run_warnings(folder):
        note(f"zonefix: {warning}")
    assert inputs.client is not None
    api, selection = Api(inputs.client), selection._replace(current=inputs.client.namespace)
    journals = Journals(folder, api.cluster_id)
    session = RepairSession(api, journals, scope, _finishing_flags(inputs, scope, folder))
    with journals.changes.locked() if apply else nullcontext():
        journals.read()
        recorded = journals.changes.last_records().values()
        if scope.undo and not recorded:
            raise CommandError(f"the journal {folder} is empty or missing; name the right one with --journal")
        unfinished = _unfinished(journals.open_changes(), inputs, selection)
        if apply:
            session.resume(unfinished)

        loaded = _load(inputs, selection)
        cluster = loaded.cluster
        if apply:
            loaded.require(kinds.POD, kinds.CLAIM, kinds.ATTACHMENT, kinds.NODE)  # Safety rests on them.
        journalled = [change.latest for change in (recorded if scope.undo else unfinished)]
        chosen, named = _choose(selection, loaded, journalled)
        if scope.undo and not selection.targets:
            chosen = [each for each in chosen if journals.changes.history(each.volume)]
        # A plan needs only the read role, so it doesn't ask whether a hold would be allowed.
        against_holding = session.observer.against_holding if apply else None
        state = state_of(cluster)
        planner = Planner(cluster, scope._replace(named=named), session.observer.can_edit, against_holding, state)
        volumes = {name_of(each): each for each in cluster.all(kinds.VOLUME)}
        plans = [session.plan(planner, each.volume, volumes.get(each.volume)) for each in chosen if each.volume]
        find_unlisted_holds(api, cluster, [(each.namespace, each.claim) for each in chosen if each.claim])
        holds = session.note_holds(holds_left(cluster))
        plans = heeding_holds([with_way_out(plan, state) for plan in plans], holds)
        if apply:
            plans = session.apply(plans, volumes)
    plans += heeding_holds([without_a_volume(each, cluster) for each in chosen if not each.volume], holds)
    return loaded, plans + held_without_a_volume(selection, plans, holds)


def _load(inputs: Inputs, selection: Selection) -> Loaded:
    loaded = inputs.load(
        _WANTED if inputs.files else (*_WANTED, kinds.POD_AUTOSCALER, *HOLD_KINDS), essential=[kinds.ATTACHMENT]
    )
    loaded.require(kinds.VOLUME)
    if not selection.has_only_volumes:
        loaded.require(kinds.CLAIM)
    return loaded


def _choose(selection: Selection, loaded: Loaded, journalled: Sequence[Json] = ()) -> tuple[list[Selected], set[str]]:
    if selection.targets:
        return selection.resolve(loaded.cluster, journalled)
    return selection.among([*journalled, *loaded.cluster.all(kinds.VOLUME)]), set()


def _unfinished(changes: Sequence[VolumeChange], inputs: Inputs, selection: Selection) -> list[VolumeChange]:
    """The unfinished changes that the command line selects. Each of the others gets a note."""
    volumes = [change.latest for change in changes]
    if selection.has_only_volumes or not changes:
        chosen = selection.among(volumes)
    else:
        bare = Inputs(kubeconfig=inputs.kubeconfig, context=inputs.context)  # Azure's records can wait.
        chosen, _ = selection.resolve(_load(bare, selection).cluster, volumes)
    names = {each.volume for each in chosen}
    for change in changes:
        if change.subject not in names:
            note(f"zonefix: the repair of {change.subject} is unfinished; name it too, with --apply --replace")
    return [change for change in changes if change.subject in names]


def _finishing_flags(inputs: Inputs, scope: Scope, folder: Path) -> list[str]:
    """The flags that finish this run, for a hold's message. The journal's path is absolute, so any folder will do."""
    scope = scope._replace(journal_flags=("--journal", str(folder.absolute())))
    return ["--apply", *scope.flags_for_replacing, "--evict", *inputs.flags.cluster, *inputs.flags.inputs]


def _exit_status(plans: Sequence[RepairPlan]) -> int:
    if any(plan.status is RunStatus.FAILED for plan in plans):
        return FAILED
    settled = (
        plan.action is RepairAction.NONE or (plan.status is RunStatus.DONE and not plan.unfinished) for plan in plans
    )
    return FINE if all(settled) else PROBLEMS
