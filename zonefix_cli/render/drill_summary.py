"""The text of `drill`: what misses its objective, most important first, and then the rest in a few lines."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from zonefix_cli.drill_gate import DrillFailOn, DrillGate
from zonefix_cli.render.commands import Flags, command_text
from zonefix_cli.render.drill import LABEL_WIDTH, print_note, scenario_of, service_cell
from zonefix_cli.render.terminal import Cell, counted, print_table, styled
from zonefix_cluster.disruption.objectives import Objective
from zonefix_cluster.findings import zonefix
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.caveats import doubts_about, unseen_by_objectives
from zonefix_cluster.simulate.drill import Drill
from zonefix_cluster.simulate.results import WorkloadResult, left_out, unseen_by_restarts
from zonefix_cluster.simulate.sentences import NOT_IN_THE_ZONE, reason_for
from zonefix_cluster.simulate.service_levels import ServiceLevel
from zonefix_cluster.snapshot.objects import Reference
from zonefix_cluster.wording import full_name, listed

_MOST_ROWS = 25
_MOST_NAMES = 25


class _Miss(NamedTuple):
    """A workload that misses its objective in the same way in each of some zones."""

    result: WorkloadResult  # The most important of those zones' rows.
    zones: list[str]


def print_summary(drills: Sequence[Drill], gate: DrillGate) -> None:
    results = [result for drill in drills for result in drill.results]
    misses = _misses(drills, gate)
    print(styled(_heading(drills, misses, gate), "bold"))
    if misses:
        print()
        rows = (_table_row(each, len(drills)) for each in misses[:_MOST_ROWS])
        print_table(["WORKLOAD", "OBJECTIVE", "SERVICE", "FAILED ZONE", "WHY"], rows)
        print()
    if more := misses[_MOST_ROWS:]:
        print_note("More", f"These miss it too: {_names(each.result for each in more)}.")
    for drill in drills:
        if count := left_out(short := [each for each in drill.results if each in gate.short]):
            text = f"Without {drill.zone}, even at best {counted(count, 'replica')} found no place: {_names(short)}."
            print_note("Short", f"{text} Which ones are left out is for the scheduler, or Azure, to decide.")
    shown = {each.workload for each in (*(miss.result for miss in misses), *gate.short, *gate.cannot_start)}
    if others := [each for each in results if each in gate.failing and each.workload not in shown]:
        print_note("Also", _others_sentence(others, gate))
    shown |= {each.workload for each in others}
    if results:
        rest = _rest_sentence([each for each in results if each.workload not in shown])
        print_note("Rest", f"{rest} Add --details for a table of each zone, with fixes.")


def print_plan_line(arguments: Sequence[str], flags: Flags) -> None:
    print_note("Next", "See the few steps after which each meets its objective; this only reads:")
    print(" " * (LABEL_WIDTH + 2) + styled(command_text(zonefix("plan", *arguments), flags), "blue"))


def print_closing_line(drills: Sequence[Drill], gate: DrillGate, state: State) -> None:
    """For a drill that passes: what its yes rests on, if the input lacks any of that, and what could overturn it."""
    results = [result for drill in drills for result in drill.results]
    if gate.fail_on is DrillFailOn.OBJECTIVE:
        claim = "Every workload meets its objective" if gate.accepted is None else "No objective is newly missed"
        unseen = unseen_by_objectives(results, state.cluster)
    else:
        claim, unseen = "The replicas that move would restart", unseen_by_restarts(results, state.cluster)
    if unseen:
        print_note("Gaps", f"{claim} as far as the input shows, but it lacks {listed(unseen)}.")
    if doubts := doubts_about(state.cluster, is_complete=True):
        print_note("Doubt", f"This is no all-clear, since {listed(doubts)}.")


def _misses(drills: Sequence[Drill], gate: DrillGate) -> list[_Miss]:
    never_run = {each.workload for each in gate.cannot_start if not each.surviving_at_most}
    rows = [(result, drill.zone) for drill in drills for result in drill.results if not result.meets_objective]
    alike: dict[tuple[Reference, ServiceLevel], _Miss] = {}
    for result, zone in sorted(rows, key=lambda each: each[0].importance):
        if result not in (gate.accepted or ()) and result.workload not in never_run:
            alike.setdefault((result.workload, result.service), _Miss(result, [])).zones.append(zone)
    return list(alike.values())


def _heading(drills: Sequence[Drill], misses: Sequence[_Miss], gate: DrillGate) -> str:
    start = scenario_of(drills)
    if len(drills) == 1:
        start += f" ({counted(drills[0].nodes, 'node')})"
    total = len(drills[0].results)
    count = len({each.result.workload for each in misses})
    if not total:
        return f"{start}: no workloads"
    miss = "miss their objective" if count > 1 else "misses its objective"
    beyond = "" if gate.accepted is None else ", beyond the baseline"
    subject = "other workload" if gate.cannot_start else "workload"
    if not count:
        return f"{start}: no {subject} {miss}{beyond}"
    heading = f"{start}: {count:,} of {counted(total, 'workload')} {miss}{beyond}"
    by_zone = Counter(zone for each in misses for zone in each.zones)
    if all(by_zone[each.zone] == count for each in drills):
        return heading
    shares = ", ".join(f"{by_zone[each.zone]:,} for {each.zone}" for each in drills)
    return f"{heading} in all ({shares})"


def _table_row(miss: _Miss, zones_drilled: int) -> list[Cell]:
    result = miss.result
    why = reason_for(result).removeprefix(f"{NOT_IN_THE_ZONE}; ")  # It is no reason for a miss.
    if result.objective.needed_for:
        why = f"it {result.objective.needed_for}; {why}"
    zones = "any" if len(miss.zones) == zones_drilled > 1 else ",".join(sorted(miss.zones))
    return [full_name(result.workload), result.objective.level, service_cell(result), zones, why]


def _others_sentence(results: Sequence[WorkloadResult], gate: DrillGate) -> str:
    count = len({each.workload for each in results})
    harm = {
        DrillFailOn.DOWN: "be down",
        DrillFailOn.INTERRUPTED: "stop serving",
        None: "lose a replica until the zone is back",
    }
    subject = "1 workload that meets its" if count == 1 else f"{count:,} workloads that meet their"
    if gate.fail_on is None and results[0].effects.start.is_real_outage:
        return f"{subject} objective {'is' if count == 1 else 'are'} short of replicas: {_names(results)}."
    return (
        f"{subject} objective would {harm[gate.fail_on]}, which makes the exit status 1 unless you give "
        f"--fail-on objective: {_names(results)}."
    )


def _rest_sentence(results: Sequence[WorkloadResult]) -> str:
    known = {each.workload for each in results if not each.meets_objective}
    unjudged = {each.workload for each in results if each.objective.level is Objective.NONE}
    stopping = {each.workload for each in results if each.service is not ServiceLevel.SURVIVES}
    groups = (
        ({each.workload for each in results} - stopping - unjudged, "keeps serving", "keep serving"),
        (stopping - known - unjudged, "restarts, as its objective allows", "restart, as their objective allows"),
        (unjudged, "has no objective", "have no objective"),
        (known, "misses its objective as in the baseline", "miss their objective as in the baseline"),
    )
    parts = [f"{len(group):,} {one if len(group) == 1 else several}" for group, one, several in groups if group]
    return f"Of the workloads not named here, {'; '.join(parts)}." if parts else "There is no other workload."


def _names(results: Iterable[WorkloadResult]) -> str:
    names = list(dict.fromkeys(full_name(each.workload) for each in results))
    more = f", and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
