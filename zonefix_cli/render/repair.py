"""A repair's plans and results, for people and as JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from zonefix_cli.render.commands import Flags, command_text, print_remedy, remedy_text
from zonefix_cli.render.terminal import counted, plain, styled
from zonefix_cli.sources.inputs import Inputs
from zonefix_cluster.findings import Remedy
from zonefix_cluster.operations.repair.change import RepairAction
from zonefix_cluster.operations.repair.plan import RepairPlan, RepairRefusal
from zonefix_cluster.operations.steps import RunStatus
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.claim_users import users_of, users_of_volume
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.objects import Reference
from zonefix_core.documents import Json

_COLOURS = {RunStatus.PLANNED: "blue", RunStatus.DONE: "green", RunStatus.SKIPPED: "yellow", RunStatus.FAILED: "red"}


def rows(plans: Sequence[RepairPlan], cluster: Cluster, inputs: Inputs) -> list[Json]:
    return [_row(plan, _workload(plan, cluster), _flags(plan, inputs)) for plan in plans]


def print_plans(plans: Sequence[RepairPlan], cluster: Cluster, inputs: Inputs) -> None:
    """Print the plans by workload, starting with any whose volume is absent."""
    groups: dict[Reference | None, list[RepairPlan]] = {}
    for plan in sorted(plans, key=lambda plan: not plan.absent):
        groups.setdefault(_workload(plan, cluster), []).append(plan)
    for workload, members in groups.items():
        if workload:
            print(styled(f"{workload.kind} {workload.namespace}/{workload.name}", "bold"))
        for plan in members:
            _print_plan(plan, _flags(plan, inputs), indent=2 if workload else 0)


def print_summary(plans: Sequence[RepairPlan], *, is_complete: bool) -> None:
    idle = "with nothing to do" if is_complete else "with nothing to do as far as could be checked"
    counts = Counter(idle if plan.action is RepairAction.NONE else plan.status for plan in plans)
    summary = ", ".join(f"{count:,} {what}" for what, count in counts.items())
    print(f"{counted(len(plans), 'volume')}: {summary}." if plans else "No volumes.")


def print_how_to_apply(plans: Sequence[RepairPlan], *, has_targets: bool, is_live: bool) -> None:
    planned = [plan for plan in plans if plan.status is RunStatus.PLANNED]
    if not planned:
        return
    flags = ["--apply"]
    if any(plan.action is RepairAction.REPLACE for plan in planned):
        flags += ["--replace"] if has_targets else ["--replace", "--all"]
    if any(plan.needs_eviction for plan in planned):
        flags.append("--evict")
    print(f"Nothing was changed. To go ahead, run it {'' if is_live else 'on the cluster '}with {' '.join(flags)}.")


def _workload(plan: RepairPlan, cluster: Cluster) -> Reference | None:
    volume = cluster.get(kinds.VOLUME, plan.name)
    return (users_of_volume(cluster, volume) if volume else users_of(cluster, plan.namespace, plan.claim)).workload


def _row(plan: RepairPlan, workload: Reference | None, flags: Flags) -> Json:
    return {
        "name": plan.name,
        "action": plan.action,
        "status": plan.status,
        "reason": remedy_text(Remedy.of(plan.reason, *plan.commands), flags),
        "before": plan.before,
        "after": plan.after,
        "namespace": plan.namespace,
        "claim": plan.claim,
        "workload": {"kind": workload.kind, "name": workload.name} if workload else None,
        "evicts": plan.evicts,
        "commands": [command_text(each, flags) for each in plan.commands],
    }


def _print_plan(plan: RepairPlan, flags: Flags, indent: int) -> None:
    margin = " " * indent
    verdict = "none" if plan.action is RepairAction.NONE else f"{plan.action} ({plan.status})"
    print(f"{margin}{styled(plan.name or '(no volume)', 'bold')}  {styled(verdict, _COLOURS[plan.status])}")
    if plan.claim:
        print(f"{margin}  claim:  {plain(plan.namespace)}/{plain(plan.claim)}")
    if plan.before != plan.after:
        print(f"{margin}  before: {plain(plan.before)}")
        print(f"{margin}  after:  {plain(plan.after)}")
    elif plan.before:
        print(f"{margin}  zones:  {plain(plan.before)}")
    print_remedy("", Remedy.of(plan.reason, *plan.commands), flags, indent=indent + 2, width=0)
    print()


def _flags(plan: RepairPlan, inputs: Inputs) -> Flags:
    """The flags for printed commands. One that fetches a new disk list is not given the old list too."""
    if plan.refusal is RepairRefusal.NEEDS_RECORD:
        return replace(inputs, disks=None, azure=False).flags
    return inputs.flags
