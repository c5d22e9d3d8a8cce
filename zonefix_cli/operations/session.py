"""One run of `repair` against a live cluster: finish what was cut short, plan, and apply one volume at a time."""

import secrets
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from zonefix_cli.errors import CommandError
from zonefix_cli.operations.executor import Ending, Executor
from zonefix_cli.operations.journal import Journal
from zonefix_cli.operations.volumes import Volumes
from zonefix_cli.render.terminal import note
from zonefix_cluster.repair.change import Change, State, plan_undo
from zonefix_cluster.repair.plan import Action, Plan, Planner, Scope, Status
from zonefix_cluster.state import annotations_of, claim_namespace
from zonefix_cluster.words import Shell
from zonefix_core import labels
from zonefix_core.documents import Json
from zonefix_core.selectors import volume_terms


class Session:
    def __init__(self, volumes: Volumes, journal: Journal[Change], scope: Scope, shell: Shell, *, undo: bool) -> None:
        self._volumes, self._journal, self._scope, self._shell, self._undo = volumes, journal, scope, shell, undo
        self._resumed: dict[str, Plan] = {}
        self._stopped_because = ""

    def resume(self, unfinished: dict[str, Change]) -> None:
        """Before anything else is read, since these volumes may be absent."""
        plans = [_cut_short(name, change) for name, change in unfinished.items()]
        volumes = {name: change.latest for name, change in unfinished.items()}
        for plan in self._each(plans, volumes, lambda plan: self._execute(unfinished[plan.name])):
            done = plan.status is Status.DONE
            self._resumed[plan.name] = plan._replace(reason="finished what an earlier run began") if done else plan

    def plan(self, planner: Planner, name: str, volume: Json | None) -> Plan:
        resumed = self._resumed.get(name)
        if change := self._journal.open_record(name):
            before, after = (planner.describe(each) for each in (volume_terms(change.original), change.terms))
            plan = (resumed or _cut_short(name, change))._replace(before=before, after=after)
            return plan._replace(reason=f"the volume is ABSENT: {plan.reason}") if volume is None else plan
        if resumed and resumed.status is not Status.DONE:
            return resumed
        if volume is None:
            return Plan(name, Action.NONE, Status.SKIPPED, "it no longer exists")
        plan = plan_undo(planner, self._journal.history(name), volume) if self._undo else planner.repair(volume)
        # What was finished may have been a repair where this run is an undo, or only part of what is needed.
        return (
            resumed._replace(before=plan.before, after=plan.after) if resumed and plan.action is Action.NONE else plan
        )

    def apply(self, plans: list[Plan], volumes: dict[str, Json]) -> list[Plan]:
        return self._each(plans, volumes, lambda plan: self._begin(plan, volumes[plan.name]))

    def _each(self, plans: list[Plan], volumes: dict[str, Json], carry_out: Callable[[Plan], Ending]) -> list[Plan]:
        """Carry out what is planned and permitted, up to the first failure."""
        results = {plan.name: self._permitted(plan) for plan in plans}
        work = [plan for plan in results.values() if plan.status is Status.PLANNED]
        replaced_in = {claim_namespace(volumes[plan.name]) for plan in work if plan.action is Action.REPLACE}
        self._volumes.require_rights(bool(work), replaced_in)
        with self._deferring_interrupts():
            for number, plan in enumerate(work, 1):
                if self._stopped_because:
                    results[plan.name] = plan.ending(Status.SKIPPED, f"not tried, because {self._stopped_because}")
                    continue
                note(f"[{number}/{len(work)}] {plan.action} {plan.name}")
                try:
                    status, reason = carry_out(plan)
                except CommandError as error:
                    status, reason = Status.FAILED, str(error)
                    if self._journal.open_record(plan.name):
                        reason += f". Run the same command again to finish; {self._journal.path(plan.name)} holds it"
                if status is Status.FAILED:
                    self._stopped_because = f"{plan.name} failed"
                    note(f"zonefix: {plan.name}: {reason}")
                results[plan.name] = plan.ending(status, reason or plan.reason)
        return list(results.values())

    def _permitted(self, plan: Plan) -> Plan:
        if plan.status is Status.PLANNED and plan.action is Action.REPLACE and not self._scope.replace:
            return plan.ending(Status.SKIPPED, f"{plan.reason}. That needs --replace")
        return plan

    def _begin(self, plan: Plan, planned_on: Json) -> Ending:
        volume = self._volumes.get(plan.name)
        if volume is None or _identity(volume) != _identity(planned_on):
            return Ending(Status.SKIPPED, "it has changed since the plan was made; run the command again")
        assert plan.terms is not None
        change_id = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}-{secrets.token_hex(4)}"
        annotations = {labels.REPAIRED: change_id, **plan.annotations}
        change = Change(change_id, plan.action, self._undo, State.STARTED, plan.terms, annotations, volume, volume)
        self._journal.save(change)
        return self._execute(change)

    def _execute(self, change: Change) -> Ending:
        back_out = Ending(Status.DONE) if change.undo != self._undo else None  # No use finishing it only to reverse it.
        return Executor(self._volumes, self._journal, change, self._shell, back_out).run()

    @contextmanager
    def _deferring_interrupts(self) -> Iterator[None]:
        """A signal, short of a second Ctrl-C, lets the current volume finish, so that it isn't left absent."""

        def defer(number: int, frame: object) -> None:
            if self._stopped_because and number == signal.SIGINT:
                raise KeyboardInterrupt
            self._stopped_because = "the run was interrupted"
            with suppress(OSError):  # After a hang-up there is no terminal to write to.
                note("finishing this volume first; interrupt again to stop at once")

        numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
        previous = {number: signal.signal(number, defer) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


def _cut_short(name: str, change: Change) -> Plan:
    reason = f"{'an undo' if change.undo else 'a repair'} of it was cut short, and must be finished"
    return Plan(name, change.action, Status.PLANNED, reason)


def _identity(volume: Json) -> object:
    return volume["metadata"]["uid"], volume_terms(volume), annotations_of(volume).get(labels.REPAIRING)
