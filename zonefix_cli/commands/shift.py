from datetime import UTC, datetime
from typing import Annotated

import typer

from zonefix_cli import options
from zonefix_cli.errors import FAILED, FINE, PROBLEMS, CommandError
from zonefix_cli.operations.shift_session import WANTED, ShiftSession, route_in
from zonefix_cli.render import shift as render
from zonefix_cli.render.commands import Flags, command_text
from zonefix_cli.render.paragraphs import print_labelled, sentence
from zonefix_cli.render.terminal import counted, note, print_json
from zonefix_cli.sources.azure.power import nodes_that_are_off
from zonefix_cli.sources.inputs import Inputs
from zonefix_cli.sources.loaded import Loaded
from zonefix_cli.sources.zones import zone_named
from zonefix_cluster.findings import Command
from zonefix_cluster.operations.shift import marks
from zonefix_cluster.operations.shift.admission import Via
from zonefix_cluster.operations.shift.exits import Exits
from zonefix_cluster.operations.shift.refusals import why_not_shift
from zonefix_cluster.operations.shift.shifting import ShiftRun
from zonefix_cluster.operations.shift.undoing import UndoRun
from zonefix_cluster.remedies.dead_nodes import raise_maximum_steps
from zonefix_cluster.remedies.outages import undo_command
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.drill import zones_with_nodes
from zonefix_cluster.simulate.shift import ShiftRow, Stage, forecast
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.kinds.pod import node_name_of
from zonefix_cluster.snapshot.objects import name_of
from zonefix_cluster.snapshot.outages import ZoneHealth, zone_health, zones_down
from zonefix_cluster.snapshot.shifts import record_on, shifts_of
from zonefix_cluster.snapshot.validation import InputError
from zonefix_cluster.wording import listed
from zonefix_core.shift import shifted_from


def run(
    zone: Annotated[str, typer.Argument(metavar="ZONE", help="As nodes are labelled, such as eastus2-1.")],
    apply: Annotated[
        bool, typer.Option("--apply", help="Cordon the zone and keep new pods out, rather than only plan that.")
    ] = False,
    evict: Annotated[bool, typer.Option("--evict", help="Also move the zone's pods, under their budgets.")] = False,
    out_of_service: Annotated[
        bool, typer.Option("--out-of-service", help="Also free the pods and disks of nodes that are proven off.")
    ] = False,
    assume_off: Annotated[
        bool, typer.Option("--assume-off", help="Take unreachable nodes to be off. If one runs, data may be damaged.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Remove what a shift added, and nothing else.")] = False,
    timeout: options.EvictionTimeout = 300,
    files: options.FromPaths = None,
    disks: options.DiskFiles = None,
    aks: options.AksFile = None,
    azure: options.Azure = False,
    karpenter_version: options.KarpenterVersion = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    output: options.Output = options.Format.TEXT,
) -> None:
    """Take the cluster out of a zone that is dead or sick, or rehearse that.

    Without --apply it only says what is down, and what each step would bring back. It edits no workload, and can be
    run again at any point, from any machine. Exit status 1 means that a workload lacks replicas, or that a pod which
    isn't tied to the zone was to move and has not.

    \b
    Example:
      zonefix shift eastus2-1
      zonefix shift eastus2-1 --apply --evict --out-of-service --azure
      zonefix shift eastus2-1 --undo --apply
    """
    if undo and (evict or out_of_service or assume_off):
        raise CommandError("--undo goes with none of --evict, --out-of-service and --assume-off")
    if assume_off and not out_of_service:
        raise CommandError("--assume-off stands in for the proof that --out-of-service needs, so give both")
    if files and apply:
        raise CommandError("--apply needs a cluster, so it can't go with --from")
    inputs = Inputs(files, disks, aks, azure, karpenter_version, kubeconfig, context)
    loaded = inputs.load(WANTED, essential=[kinds.BUDGET] if apply and evict else [])
    loaded.require(kinds.NODE, kinds.POD, *[kinds.BUDGET] * (apply and evict))
    try:
        state = state_of(loaded.cluster)
        zone = zone_named(zone, sorted({*zones_with_nodes(state), *_zones_left(loaded.cluster)}))
        session = ShiftSession(inputs.client, state) if inputs.client else None
        if undo:
            status = _undo(UndoRun(timeout, zone=zone), session if apply else None, inputs.flags, loaded, output)
        else:
            if why := why_not_shift(zone, state):
                raise CommandError(f"can't shift out of {zone}: {why}")
            off = nodes_that_are_off(marks.unreachable_in(zone, state.cluster)) if azure else frozenset[str]()
            # Whoever could carry the plan out gets the route that their own rights allow. A reader gets the best one.
            if session and (apply or session.may_cordon()):
                route = session.best_route(zone)
            else:
                route = route_in(loaded.cluster, inputs.client)
            wanted = ShiftRun(
                timeout,
                zone=zone,
                since=datetime.now(UTC).replace(microsecond=0),
                route=route,
                evict=evict,
                out_of_service=out_of_service,
                assume_off=assume_off,
                off_in_azure=off,
            )
            if session and apply:
                if assume_off:
                    note(f"zonefix: {render.ASSUME_OFF_RISK}")
                wanted, state = session.shift(wanted), session.state
            status = _answer(wanted, state, inputs.flags, loaded, output, apply=apply)
    except InputError as error:
        raise CommandError(str(error)) from None
    raise typer.Exit(loaded.finish(status))


def _answer(run: ShiftRun, state: State, flags: Flags, loaded: Loaded, output: options.Format, *, apply: bool) -> int:
    rows = forecast(Exits(state, run.zone, run.route), run.affected)
    proven = sum(
        marks.may_be_declared_off(node, is_off_in_azure=name_of(node) in run.off_in_azure, assume_off=run.assume_off)
        for node in marks.unreachable_in(run.zone, state.cluster)
    )
    answer = render.ShiftAnswer(
        run.zone,
        run.zone in zones_down(state.cluster),
        zone_health(state.cluster).get(run.zone, ZoneHealth(0, 0)),
        run.route,
        rows,
        proven,
        list(raise_maximum_steps(run.zone, state)),
        _next_command(run, rows, state.cluster, is_applied=apply),
        run.staying if apply else None,
        run.problems,
    )
    if output is options.Format.JSON:
        print_json(render.document(answer, flags) | loaded.json())
    else:
        render.print_answer(answer, flags)
    if run.problems:
        return FAILED
    is_unmoved = apply and run.evict and any(each.moving or each.reasons for each in rows)
    return PROBLEMS if is_unmoved or any(each.running < each.replicas for each in rows) else FINE


def _next_command(run: ShiftRun, rows: list[ShiftRow], cluster: Cluster, *, is_applied: bool) -> Command:
    """The shift with every step that would still help or, if none would, what comes after it."""
    is_stuck = any(each.running < each.replicas for each in rows)
    is_in_vain = is_stuck and run.route.via is Via.NONE
    if (is_applied or is_in_vain) and not (render.helping_stages(rows) or run.problems):
        return Command("zonefix", ("explain",)) if is_stuck else undo_command(run.zone)
    asked = [*[Stage.EVICT] * run.evict, *[Stage.OUT_OF_SERVICE] * run.out_of_service]
    return render.apply_command(run.zone, {*render.helping_stages(rows), *asked}, cluster, assume_off=run.assume_off)


def _undo(run: UndoRun, session: ShiftSession | None, flags: Flags, loaded: Loaded, output: options.Format) -> int:
    """Without a session it only says what it would do."""
    cluster, zone, apply = loaded.cluster, run.zone, session is not None
    nodes = sum(record.zone == zone for record in filter(None, map(record_on, cluster.all(kinds.NODE))))
    pods = sum(shifted_from(pod) == zone and not node_name_of(pod) for pod in cluster.all(kinds.POD))
    is_shifted = pods or any(each.zone == zone for each in shifts_of(cluster))
    following = (
        Command("zonefix", ("rebalance",), reads_inputs=False) if apply or not is_shifted else undo_command(zone)
    )
    if is_shifted and zone in zones_down(cluster):
        note(f"zonefix: {zone} is still down. Without the shift, a hard spread may hold new pods for it again")
    problems = session.undo(run).problems if session else ()
    if output is options.Format.JSON:
        fields = {"zone": zone, "applied": apply, "nodes": nodes, "pending_pods": pods, "problems": list(problems)}
        print_json(fields | {"next": command_text(following, flags)} | loaded.json())
        return FAILED if problems else FINE
    if not is_shifted:
        print(f"The cluster is not shifted out of {zone}, so there is nothing to undo.")
    elif problems:
        print(f"The shift out of {zone} is undone only in part. Run this again once you have seen to these:")
    elif apply:
        print(f"Undid the shift out of {zone}. No running pod moves back by itself.")
    else:
        work = [f"restore {counted(nodes, 'node')}", "let new pods into the zone again"]
        work += [f"delete {counted(pods, 'Pending pod')} that it keeps out"] * bool(pods)
        print(f"Nothing has changed yet. Undoing the shift out of {zone} would {listed(work)}.")
    for problem in problems:
        print_labelled("", sentence(problem), indent=2, width=0)
    if is_shifted and not problems:
        print(f"Next: {command_text(following, flags)}")
    return FAILED if problems else FINE


def _zones_left(cluster: Cluster) -> set[str]:
    """The zones that something shows a shift out of. They may have no node any more."""
    return {*(each.zone for each in shifts_of(cluster)), *filter(None, map(shifted_from, cluster.all(kinds.POD)))}
