"""The steps of a finished draft, in words and in order."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import replace
from typing import cast

from zonefix_cluster.findings import Step
from zonefix_cluster.plan.draft import Draft, Entry, NewNodes, WorkloadEdit
from zonefix_cluster.plan.left import what_happens
from zonefix_cluster.plan.result import PlanStep
from zonefix_cluster.remedies.lasting import keeper_of, merge_patch
from zonefix_cluster.remedies.outages import rebalance_step
from zonefix_cluster.remedies.pod_specs import edit_step
from zonefix_cluster.remedies.pools import add_pool_step, agent_pool_of, az_step, grow_command, taint_note
from zonefix_cluster.remedies.replicas import replicas_step
from zonefix_cluster.remedies.spec_fields import with_fields
from zonefix_cluster.scheduling.changes import PutDisk
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.simulate.results import WorkloadResult
from zonefix_cluster.snapshot.agent_pools import MODE_KEY
from zonefix_cluster.snapshot.kinds.pod import PodSpec
from zonefix_cluster.snapshot.objects import Reference
from zonefix_cluster.snapshot.owners import autoscaler_of
from zonefix_cluster.snapshot.workloads import top_owner
from zonefix_cluster.wording import full_name, listed
from zonefix_core.documents import Json, dig

Misses = Mapping[Reference, Mapping[str, WorkloadResult]]


def steps_of(draft: Draft, state: State, misses: Misses, helped: Collection[Reference]) -> list[PlanStep]:
    """`state` and `misses` are from before the plan, and the most important miss is first."""
    ranks = {workload: number for number, workload in enumerate(misses)}

    def rank(workload: Reference) -> int:
        return ranks.get(workload, len(ranks))  # It may have come to miss only by an earlier step.

    def served_by(entries: list[Entry]) -> list[Reference]:
        workloads = {each for entry in entries for each in entry.workloads}
        return sorted([each for each in workloads if each in helped] or workloads, key=lambda each: (rank(each), each))

    def order(entries: list[Entry]) -> tuple[bool, int]:
        """Steps that bring nodes come first, since the others were tried with those nodes there."""
        return entries[0].subject is not None, rank(served_by(entries)[0])

    steps = []
    for alike in sorted(_one_for_each_step(draft), key=order):
        served = served_by(alike)
        needed = f"when a zone fails, {listed(map(full_name, served))} need{'s' if len(served) == 1 else ''}"
        if (own := alike[0].subject) is None:
            step = _nodes_step(alike, state)
            what = "replicas" if step.restarts else "nodes"
            steps.append(PlanStep(step.title or step.advice, f"{needed} {what} in the others", served, step))
            continue
        why = what_happens(misses[own]) if own in misses else f"{needed} it"
        for step in _workload_steps(alike[0], own, state, misses):
            steps.append(PlanStep(f"{full_name(own)}: {step.title or step.advice}", why, served, step))
    return list(_noting_outdated_records(steps))


def _noting_outdated_records(steps: list[PlanStep]) -> Iterator[PlanStep]:
    """Tells each command which of Azure's records the steps before it have changed."""
    outdated: frozenset[str] = frozenset()
    for planned in steps:
        step = planned.step
        commands = tuple(each._replace(outdated=outdated) for each in step.commands)
        yield planned._replace(step=replace(step, commands=commands))
        if any(isinstance(each, PutDisk) for each in step.changes or ()):
            outdated |= {"--disks"}
        if any(each.program == "az" and each.arguments[0] == "aks" for each in commands):
            outdated |= {"--aks"}


def _one_for_each_step(draft: Draft) -> list[list[Entry]]:
    """The copies of one pool in several zones make one step."""
    alike: dict[Hashable, list[Entry]] = {}
    for key, entry in draft.entries.items():
        like = entry.change.like if isinstance(entry.change, NewNodes) else None
        alike.setdefault(("copies", like.name) if like else key, []).append(entry)
    return list(alike.values())


def _nodes_step(entries: list[Entry], state: State) -> Step:
    if isinstance(entries[0].change, Step):
        return entries[0].change
    added = sorted(
        (each.change for each in entries if isinstance(each.change, NewNodes)), key=lambda each: each.node.zone
    )
    if (like := added[0].like) is None:
        pool, number = agent_pool_of(added[0].node, state), added[0].number
        title = f"add {'a node' if number == 1 else f'{number:,} nodes'} to pool {pool.name}"
        return replace(az_step(title, grow_command(pool, number, state)), title=title)
    steps = [
        add_pool_step(each.like or like, each.node.zone, state, each.number, each.node.labels[MODE_KEY])
        for each in added
    ]
    title = f"add a pool{f' like {like.name}' if like.name else ''} in {listed(each.node.zone for each in added)}"
    advice = ", and ".join(each.advice for each in steps) if state.geography.other_cloud else title + taint_note(like)
    return replace(az_step(advice, *(command for step in steps for command in step.commands)), title=title)


def _workload_steps(entry: Entry, own: Reference, state: State, misses: Misses) -> Iterator[Step]:
    if isinstance(step := entry.change, WorkloadEdit):
        yield from _edit_steps(step, state)
    elif isinstance(step, Step):
        pods = [each.pod for result in misses.get(own, {}).values() for each in result.members[:1]]
        yield replace(step, owner=step.owner or (keeper_of(state.cluster, pods[0]) if pods else None))


def _edit_steps(edit: WorkloadEdit, state: State) -> Iterator[Step]:
    pod, titles, replicas = edit.pod, edit.titles, edit.replicas

    def set_fields(spec: PodSpec) -> None:
        # A pod has more than its template, so only what the plan changed is carried over.
        changed = _merged(dict(spec), merge_patch(pod["spec"], with_fields(pod["spec"], edit.fields)))
        if "topologySpreadConstraints" in edit.fields and (spreads := changed.get("topologySpreadConstraints")):
            changed["topologySpreadConstraints"] = list(map(_as_written, spreads))
        spec.clear()  # type: ignore[attr-defined]
        spec.update(cast(PodSpec, changed))

    workload = top_owner(state.cluster, pod)
    is_scaled_apart = autoscaler_of(state.cluster, workload) or not edit.fields
    scaling = replicas_step(pod, state, replicas) if replicas and is_scaled_apart else None
    if edit.fields:
        change = listed(each for each in titles if not scaling or each != scaling.title)
        yield edit_step(pod, state, change, set_fields, None if scaling else replicas)
    elif edit.restarts:
        yield rebalance_step(workload)
    if scaling:
        yield scaling


def _merged(document: Json, patch: Json) -> Json:
    merged = {
        key: _merged(document.get(key) or {}, value) if isinstance(value, dict) else value
        for key, value in patch.items()
    }
    return {key: value for key, value in (document | merged).items() if value is not None}


def _as_written(spread: Json) -> Json:
    """The API server adds matchLabelKeys to a pod's selector, and refuses a template that has a key in both."""
    written = dig(spread, "labelSelector", "matchExpressions") or ()
    kept = [each for each in written if each.get("key") not in spread.get("matchLabelKeys", ())]
    return _merged(spread, {"labelSelector": {"matchExpressions": kept or None}}) if written else spread
