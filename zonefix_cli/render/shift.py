"""The answers of `shift`, as JSON and as text."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from zonefix_cli.render.commands import Flags, command_text, print_remedy, remedy_fields
from zonefix_cli.render.paragraphs import print_labelled, sentence
from zonefix_cli.render.terminal import Cell, counted, print_table, styled
from zonefix_cluster.findings import Command, Remedy, Step
from zonefix_cluster.operations.shift.admission import Route, Via
from zonefix_cluster.operations.shift.marks import may_be_declared_off, unreachable_in
from zonefix_cluster.remedies.outages import undo_command
from zonefix_cluster.simulate.shift import ShiftRow, Stage
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.outages import ZoneHealth
from zonefix_cluster.wording import full_name, listed
from zonefix_core.documents import Json

_WIDTH = len(Stage.OUT_OF_SERVICE) + 2
ASSUME_OFF_RISK = (
    "With --assume-off your word is the proof, at the risk of data. A node that is only cut off goes on running its "
    "pods, so two copies of a pod could both write, and a disk that is detached by force loses unflushed writes"
)


class ShiftAnswer(NamedTuple):
    zone: str
    is_down: bool
    health: ZoneHealth
    route: Route
    rows: list[ShiftRow]
    proven_off: int  # Of the unreachable nodes.
    raises: list[Step]
    next_command: Command
    # These are known only after a run.
    staying: Mapping[tuple[str, str], str] | None = None
    problems: Sequence[str] = ()


def helping_stages(rows: Sequence[ShiftRow]) -> list[Stage]:
    """The steps after the cordon that would bring a replica back, or take one out of the zone."""
    if any(each.returning[Stage.OUT_OF_SERVICE] for each in rows):
        return [Stage.EVICT, Stage.OUT_OF_SERVICE]
    return [Stage.EVICT] if any(each.returning[Stage.EVICT] or each.moving for each in rows) else []


def apply_command(zone: str, stages: Collection[Stage], cluster: Cluster, *, assume_off: bool = False) -> Command:
    """The command that carries a shift out. It asks Azure only if the cluster doesn't prove every dead node off."""
    flags = [each.value for each in Stage if each is Stage.APPLY or each in stages]
    if assume_off:
        flags.append("--assume-off")
    elif Stage.OUT_OF_SERVICE in stages and not all(map(may_be_declared_off, unreachable_in(zone, cluster))):
        flags.append("--azure")
    return Command("zonefix", ("shift", zone, *flags), reads_inputs=False)


def document(answer: ShiftAnswer, flags: Flags) -> Json:
    return {
        "zone": answer.zone,
        "applied": answer.staying is not None,
        "affinity": {"via": answer.route.via, "problem": answer.route.problem},
        "workloads": list(map(_json_row, answer.rows)),
        "staying": [
            {"namespace": key[0], "name": key[1], "reason": why} for key, why in (answer.staying or {}).items()
        ],
        "problems": list(answer.problems),
        "next": command_text(answer.next_command, flags),
        **remedy_fields(Remedy(tuple(answer.raises)), flags),
    }


def _json_row(row: ShiftRow) -> Json:
    return {
        **row.workload._asdict(),
        "replicas": row.replicas,
        "running": row.running,
        "running_after": row.running_after,
        "is_down": row.is_down,
        "moving": row.moving,
        "tied": row.tied,
        "needs": row.stage,
        "reason": "; ".join(row.reasons),
    }


def print_answer(answer: ShiftAnswer, flags: Flags) -> None:
    is_plan, rows = answer.staying is None, answer.rows
    for line in _headline(answer):
        print(styled(line, "bold"))
    shown = [each for each in rows if each.running < each.replicas or (is_plan and each.reasons)]
    if shown:
        print()
        print_table(["WORKLOAD", "RUNNING", "WILL RUN", "WITH", "WHY"], map(_table_row, shown))
    print()
    for label, text in _plan_notes(answer) if is_plan else _ending_notes(answer):
        print_labelled(label, sentence(text), indent=0, width=_WIDTH)
    if answer.raises:
        print_labelled(
            "Pools", "The zone's nodes count toward these pools' maximums, so no others can come.", 0, _WIDTH
        )
        print_remedy("", Remedy(tuple(answer.raises)), flags, indent=_WIDTH, width=0, as_sentences=True)
    label = "When it is well" if answer.next_command == undo_command(answer.zone) else "Next"
    print(styled(label.ljust(_WIDTH), "bold") + styled(command_text(answer.next_command, flags), "blue"))


def _headline(answer: ShiftAnswer) -> tuple[str, str]:
    zone, health = answer.zone, answer.health
    nodes = f"({counted(health.nodes, 'node')}, {health.unreachable or 'none'} unreachable)"
    doing = "This is the plan to shift out of" if answer.staying is None else "Shifted out of"
    opening = f"{zone} is down {nodes}. {doing} it" if answer.is_down else f"{doing} {zone} {nodes}"
    down = sum(each.is_down for each in answer.rows)
    short = sum(each.running < each.replicas and not each.is_down for each in answer.rows)
    now = [f"{counted(down, 'workload')} down"] * bool(down)
    now += [f"{counted(short, 'workload')} short of replicas"] * bool(short)
    if not now:
        return f"{opening}.", "Every workload of the zone has all its replicas."
    return f"{opening}.", f"{'Now' if answer.staying is None else 'Still'}: {listed(now)}."


def _table_row(row: ShiftRow) -> list[Cell]:
    after = "green" if row.running_after == row.replicas else "red" if row.running_after < row.needed else "yellow"
    return [
        full_name(row.workload),
        (f"{row.running:,}/{row.replicas:,}" + (" down" if row.is_down else ""), "red" if row.is_down else ""),
        (f"{row.running_after:,}/{row.replicas:,}", after),
        row.stage or "-",
        "; ".join(row.reasons),
    ]


def _plan_notes(answer: ShiftAnswer) -> Iterator[tuple[str, str]]:
    def brings_back(stage: Stage) -> str:
        count = sum(each.returning[stage] for each in answer.rows)
        return f"Brings back {counted(count, 'replica')}. " if count else ""

    text = f"Cordons the zone, and keeps the autoscalers from removing its nodes. {_affinity(answer.route)}"
    yield Stage.APPLY, brings_back(Stage.APPLY) + text
    text = "Evicts the zone's pods, under their budgets."
    if moving := sum(each.moving for each in answer.rows):
        whose = listed(full_name(each.workload) for each in answer.rows if each.moving)
        text += f" That moves {counted(moving, 'running pod')} of {whose}, one of a workload at a time."
    if brief := [full_name(each.workload) for each in answer.rows if each.moving and each.running == each.needed]:
        text += f" It interrupts {listed(brief)}."
    yield Stage.EVICT, brings_back(Stage.EVICT) + text
    if answer.health.unreachable:
        text = "Frees the pods and disks of nodes that are off, whatever their budgets. A disk may take minutes."
        yield Stage.OUT_OF_SERVICE, brings_back(Stage.OUT_OF_SERVICE) + text
    yield from _common_notes(answer)


def _ending_notes(answer: ShiftAnswer) -> Iterator[tuple[str, str]]:
    yield "New pods", _affinity(answer.route, is_done=True)
    by_reason: dict[str, list[str]] = {}
    for key, why in (answer.staying or {}).items():
        by_reason.setdefault(why, []).append("/".join(key))
    for number, (why, names) in enumerate(by_reason.items()):
        yield "" if number else "Not evicted", f"{'pod' if len(names) == 1 else 'pods'} {listed(names)}: {why}"
    for number, problem in enumerate(answer.problems):
        yield "" if number else "Refused", problem
    yield from _common_notes(answer)


def _common_notes(answer: ShiftAnswer) -> Iterator[tuple[str, str]]:
    tied = [each for each in answer.rows if each.tied]
    if (free := [full_name(each.workload) for each in tied if each.can_restart]) and answer.staying is None:
        yield "Tied", f"A volume or a selector keeps pods of {listed(free)} in the zone, where they can still restart"
    if shut_out := [full_name(each.workload) for each in tied if not each.can_restart]:
        yield (
            "At risk",
            f"Pods of {listed(shut_out)} can't leave the zone, and no webhook or admission policy lets their "
            "replacements past the cordon. If one is deleted, its replacement stays Pending",
        )
    unproven = answer.health.unreachable - answer.proven_off
    if unproven > 0 and any(each.returning[Stage.OUT_OF_SERVICE] for each in answer.rows):
        yield (
            "No proof",
            (
                f"--out-of-service leaves {counted(unproven, 'unreachable node')} alone, for want of proof that "
                f"{'it is' if unproven == 1 else 'they are'} off. --azure asks Azure. If that can't tell, run "
                "az vmss deallocate first"
            ),
        )
        yield "", ASSUME_OFF_RISK


def _affinity(route: Route, *, is_done: bool = False) -> str:
    replaced = "" if is_done else " Pods that wait for the zone are deleted, so that their controllers replace them."
    match route.via:
        case Via.POLICY:
            return f"An admission policy keeps new pods out of the zone.{replaced}"
        case Via.FUNCTION:
            return f"The webhook keeps new pods out of the zone, in the namespaces that opted in.{replaced}"
    return (
        f"New pods get no affinity, since {route.problem}. So a hard spread, or Karpenter, may hold them for the zone."
    )
