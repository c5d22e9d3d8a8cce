"""The summary with which `explain` opens while a zone is down."""

from collections.abc import Iterable, Iterator

from zonefix_cli.render.commands import Flags, print_remedy
from zonefix_cli.render.paragraphs import print_labelled
from zonefix_cli.render.shift import apply_command, helping_stages
from zonefix_cluster.findings import Remedy, Step
from zonefix_cluster.operations.shift.refusals import why_not_shift
from zonefix_cluster.remedies.outages import shift_step
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.shift import ShiftRow, Stage
from zonefix_cluster.wording import full_name

_WIDTH = 8
_MOST_NAMES = 12
_FLAGS = {
    Stage.APPLY: ("--apply",),
    Stage.EVICT: ("--apply", "--evict"),
    Stage.OUT_OF_SERVICE: ("--apply", "--evict", "--out-of-service"),
}


def print_outage(zone: str, rows: list[ShiftRow], state: State, flags: Flags) -> None:
    refusal = why_not_shift(zone, state)
    for label, lines in _parts([each for each in rows if each.running < each.replicas], can_shift=not refusal):
        for number, line in enumerate(lines):
            print_labelled("" if number else label, line, 0, _WIDTH)
    steps = [Step(f"a shift out of {zone} is refused: {refusal}")] if refusal else _steps(zone, rows, state)
    print_remedy("Next", Remedy(tuple(steps)), flags, indent=0, width=_WIDTH, as_sentences=True)
    print()


def _steps(zone: str, rows: list[ShiftRow], state: State) -> list[Step]:
    if not any(each.returning[stage] for each in rows for stage in _FLAGS):
        return [shift_step(zone, state.cluster)]
    apply = apply_command(zone, helping_stages(rows), state.cluster)
    return [shift_step(zone, state.cluster), Step("carry it out", (apply,))]


def _parts(rows: list[ShiftRow], *, can_shift: bool) -> Iterator[tuple[str, list[str]]]:
    down = [each for each in rows if each.is_down]
    yield "Down", [_counted(down) if down else "No workload is down for want of that zone."]
    if short := [each for each in rows if not each.is_down]:
        yield "Short", [f"These have lost replicas: {_counted(short)}"]
    if not can_shift:
        return
    by_stage = {stage: [each for each in rows if each.returning and each.stage is stage] for stage in Stage}
    yield "Back", [f"{_how(stage)}: {_named(map(_name, alike))}" for stage, alike in by_stage.items() if alike]
    waiting = [f"{_name(each)}: {'; '.join(each.reasons)}." for each in rows if each.running_after < each.replicas]
    more = [f"And {len(waiting) - _MOST_NAMES:,} more."] * (len(waiting) > _MOST_NAMES)
    yield "Waits", [*waiting[:_MOST_NAMES], *more]


def _how(stage: Stage) -> str:
    return f"With shift {' '.join(_FLAGS[stage])}" if stage in _FLAGS else "With no help"


def _name(row: ShiftRow) -> str:
    return full_name(row.workload)


def _counted(rows: list[ShiftRow]) -> str:
    return _named(f"{_name(each)} ({each.running:,}/{each.replicas:,})" for each in rows)


def _named(names: Iterable[str]) -> str:
    every = list(names)
    more = f", and {len(every) - _MOST_NAMES:,} more" if len(every) > _MOST_NAMES else ""
    return f"{', '.join(every[:_MOST_NAMES])}{more}."
