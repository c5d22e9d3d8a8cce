from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from zonefix_cli import options
from zonefix_cli.errors import FAILED, FINE, PROBLEMS, CommandError
from zonefix_cli.operations.journal import Journal
from zonefix_cli.operations.session import Session
from zonefix_cli.operations.volumes import Volumes
from zonefix_cli.render.advice import print_advice, shell_for
from zonefix_cli.render.terminal import counted, note, plain, print_json, styled
from zonefix_cli.sources import load as source
from zonefix_cluster import kinds
from zonefix_cluster.repair.change import Change
from zonefix_cluster.repair.entry import REPAIRS
from zonefix_cluster.repair.plan import Action, Plan, Planner, Scope, Status
from zonefix_cluster.state import claim_namespace, name_of
from zonefix_core.documents import Json, quote

# Volumes are listed apart from these, and whole, since a repair must lose none of their fields.
_CONTEXT = (kinds.POD, *kinds.WORKLOADS, kinds.CLAIM, kinds.ATTACHMENT, kinds.NODE, kinds.NODE_POOL)
_COLOURS = {Status.PLANNED: "blue", Status.DONE: "green", Status.SKIPPED: "yellow", Status.FAILED: "red"}


def run(
    names: Annotated[list[str] | None, typer.Argument(metavar="[PV...]", help="The volumes to repair.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every volume that no other tool manages.")] = False,
    apply: Annotated[bool, typer.Option("--apply", help="Make the changes, rather than only plan them.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Allow deleting and recreating a volume object.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Restore the affinity that the journal recorded.")] = False,
    journal: Annotated[Path, typer.Option(metavar="DIR", help="Where each volume is saved first.")] = Path(
        "zonefix-journal"
    ),
    disks: options.DiskFiles = None,
    file: options.From = None,
    karpenter_version: options.KarpenterVersion = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    namespace: options.Namespace = None,
    _all: options.AllNamespaces = False,
    output: options.Output = options.Format.TEXT,
) -> None:
    """Plan, and with --apply make, fixes to the affinity of existing volumes.

    It never deletes a claim, a pod or a disk. If a run is cut short, the same command finishes it.
    """
    names = list(dict.fromkeys(name.rpartition("/")[2] for name in names or ()))  # As `kubectl get -o name` prints.
    if names and every:
        raise CommandError("name volumes or give --all, not both")
    if replace and not (names or every):
        raise CommandError("--replace needs the volumes' names, or --all")
    if file is not None and (apply or undo):
        raise CommandError("--apply and --undo need a cluster, so they can't go with --from")
    scope, shell = Scope(named=bool(names), replace=replace, every=every), shell_for(kubeconfig, context, file, disks)

    if (client := source.connect(file, kubeconfig, context)) is None:
        cluster = source.load(_CONTEXT, None, file, disks, karpenter_version)
        source.require(cluster, kinds.VOLUME)
        found = {name_of(each): each for each in cluster.all(kinds.VOLUME)}
        planner = Planner(cluster, scope, shell)
        plans = [planner.repair(found[name]) for name in _choose(names, found, found, namespace)]
    else:
        volumes = Volumes(client)
        records = Journal(journal, REPAIRS, volumes.cluster_id)
        session = Session(volumes, records, scope, shell, undo=undo)
        with records.locked() if apply else nullcontext():
            records.read()
            recorded = {name: change.latest for name, change in records.last_records().items()}
            if undo and not recorded:
                raise CommandError(f"the journal {journal} is empty or missing; name the right one with --journal")
            unfinished = _unfinished(records, names, namespace)
            if apply:
                session.resume(unfinished)

            cluster = source.load(_CONTEXT, client, None, disks, karpenter_version)
            if apply:
                source.require(cluster, kinds.POD, kinds.CLAIM, kinds.ATTACHMENT, kinds.NODE)  # Safety rests on them.
            found = {name_of(each): each for each in volumes.all()}
            for each in found.values():
                cluster.add(each)
            # A volume that a repair has deleted is only in the journal, and must not be forgotten.
            known = {name: each for name, each in recorded.items() if undo or name in unfinished} | found
            planner = Planner(cluster, scope, shell, volumes.can_edit)
            chosen = _choose(names, known, recorded if undo else known, namespace)
            plans = [session.plan(planner, name, found.get(name)) for name in chosen]
            if apply:
                plans = session.apply(plans, found)

    if output is options.Format.JSON:
        keys = ("name", "action", "status", "reason", "before", "after")
        print_json({"volumes": [{key: getattr(plan, key) for key in keys} for plan in plans]})
    else:
        _print_text(plans, scope, applied=apply)
    raise typer.Exit(source.finish(cluster, _CONTEXT, _exit_status(plans)))


def _choose(names: list[str], known: dict[str, Json], default: dict[str, Json], namespace: str | None) -> list[str]:
    if missing := [name for name in names if name not in known]:
        raise CommandError(f"no such volume: {', '.join(map(quote, missing))}")
    chosen = [name for name in names or sorted(default) if namespace in (None, claim_namespace(known[name]))]
    if elsewhere := [name for name in names if name not in chosen]:
        raise CommandError(f"no claim in namespace {namespace} has volume {', '.join(elsewhere)}")
    return chosen


def _unfinished(journal: Journal[Change], names: list[str], namespace: str | None) -> dict[str, Change]:
    chosen = {}
    for name, change in journal.last_records().items():
        if not change.is_open:
            continue
        if (not names or name in names) and namespace in (None, claim_namespace(change.latest)):
            chosen[name] = change
        else:
            note(f"zonefix: the repair of {name} is unfinished; name it too, with --apply --replace")
    return chosen


def _exit_status(plans: list[Plan]) -> int:
    if any(plan.status is Status.FAILED for plan in plans):
        return FAILED
    settled = (plan.action is Action.NONE or (plan.status is Status.DONE and not plan.unfinished) for plan in plans)
    return FINE if all(settled) else PROBLEMS


def _print_text(plans: list[Plan], scope: Scope, *, applied: bool) -> None:
    for plan in plans:
        if plan.action is Action.NONE and not scope.named:
            continue
        verdict = "none" if plan.action is Action.NONE else f"{plan.action} ({plan.status})"
        print(f"{styled(plan.name, 'bold')}  {styled(verdict, _COLOURS[plan.status])}")
        if plan.before and plan.before != plan.after:
            print(f"  before: {plain(plan.before)}\n  after:  {plain(plan.after)}")
        elif plan.before:
            print(f"  zones: {plain(plan.before)}")
        print_advice("", plan.reason, indent=2, width=0)
        print()
    counts = Counter("with nothing to do" if plan.action is Action.NONE else plan.status for plan in plans)
    summary = ", ".join(f"{count:,} {what}" for what, count in counts.items())
    print(f"{counted(len(plans), 'volume')}: {summary}." if plans else "No volumes.")
    if not applied and (actions := {plan.action for plan in plans if plan.status is Status.PLANNED}):
        replacing = f"--apply --replace{'' if scope.named else ' --all'}"
        print(f"Nothing was changed. To go ahead, run it with {replacing if Action.REPLACE in actions else '--apply'}.")
