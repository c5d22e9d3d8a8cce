"""The rules that `check` runs, on a cluster's stored objects."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any, cast

from zonefix_cluster.disruption.rollouts import rolling_update
from zonefix_cluster.findings import Remedy, Step
from zonefix_cluster.remedies.lasting import at_source, keeper_of
from zonefix_cluster.remedies.rollouts import recreate_step
from zonefix_cluster.remedies.spreading import GET_ZONES, has_no_zones
from zonefix_cluster.remedies.volumes import by_record
from zonefix_cluster.scan.rule import Problem
from zonefix_cluster.scan.survey import Survey, all_pods_pass
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.deploy_tools import ObjectOwner
from zonefix_cluster.snapshot.geography import NON_ZONAL
from zonefix_cluster.snapshot.objects import Object, Reference, reference_to
from zonefix_cluster.snapshot.workloads import Group
from zonefix_core.azure_disk import is_disk_volume
from zonefix_core.documents import Json, dig
from zonefix_core.offline import judge
from zonefix_core.policy import Policy
from zonefix_core.rule import Finding, Mode, Rule
from zonefix_core.rules import (
    RULES,
    class_not_zone_redundant,
    pod_spread_absent,
    pod_spread_dead_zone,
    pod_spread_weak,
    rollout_holds_disk,
    share_not_zone_redundant,
    zone_key_unknown,
    zone_value_invalid,
)
from zonefix_core.subject import Subject
from zonefix_core.views import CLAIM, NODE_POOL, STORAGE_CLASS, VOLUME, Target

# They go by how AKS labels its nodes.
_ABOUT_AKS_NODES = (zone_value_invalid.RULE.id, zone_key_unknown.RULE.id)
# What these say follows from the offending value alone, and a cluster tends to have many of each.
_ALIKE_BY_VALUE = (
    pod_spread_weak.RULE.id,
    class_not_zone_redundant.RULE.id,
    share_not_zone_redundant.RULE.id,
)
# The webhook fixes these in the pods, so a template that still has the fault may need nothing.
_FIXED_IN_PODS = (pod_spread_absent.RULE.id, pod_spread_dead_zone.RULE.id)
_WEAK_SPREAD_ELSEWHERE = "if the replicas must be in different zones, use DoNotSchedule with nodeTaintsPolicy: Honor"

Found = tuple[Rule[Any], Problem]


def core_problems(survey: Survey, replaced: Collection[str]) -> Iterator[tuple[str, Problem]]:
    """What the core's rules find, except the rules that `scan` replaces with its own."""
    is_foreign = bool(survey.state.geography.other_cloud)
    wanted = {rule.id for rule in survey.policy.enabled}.difference(replaced, _ABOUT_AKS_NODES if is_foreign else ())
    nodes = survey.state.nodes
    if len(nodes.zones_of(nodes.known) - {NON_ZONAL}) < 2:
        wanted.difference_update(_FIXED_IN_PODS)
    for rule, problem in _found(survey, wanted):
        yield rule.id, problem


def _found(survey: Survey, wanted: set[str]) -> Iterator[Found]:
    yield from _of_workloads(wanted, survey)
    for target in (STORAGE_CLASS, NODE_POOL, CLAIM):
        yield from _of_each(survey.cluster.all(kinds.BY_NAME[target.kind]), target, wanted, survey)
    yield from _of_each(survey.volumes, VOLUME, wanted.difference(_ABOUT_AKS_NODES), survey)
    yield from _of_affinities(wanted.intersection(_ABOUT_AKS_NODES), survey)


def _of_workloads(wanted: set[str], survey: Survey) -> Iterator[Found]:
    for group in survey.groups:
        for rule, finding in survey.core_findings[group.reference]:
            if rule.id not in wanted or _is_settled_by_webhook(rule, group):
                continue
            keeper = keeper_of(survey.cluster, group.controller or group.sample)
            problem = _problem(rule, finding, group.reference, survey.subjects[group.reference][0].owner, keeper)
            if rule is pod_spread_weak.RULE:
                problem = _of_weak_spread(problem, group, keeper, survey)
            if rule is rollout_holds_disk.RULE and (update := rolling_update(group.controller)):
                problem = problem._replace(
                    remedy=Remedy((replace(recreate_step(update, survey.cluster, []), changes=None),))
                )
            yield rule, problem


def _is_settled_by_webhook(rule: Rule[Any], group: Group) -> bool:
    """Whether the group's pods have the spread that a finding asks for, or the finding is about that very spread."""
    if rule is pod_spread_weak.RULE:
        return any(map(pod_spread_absent.was_spread, group.pods))
    return rule.id in _FIXED_IN_PODS and all_pods_pass(rule, group)


def _of_each(objects: Iterable[Object], target: Target[Any], wanted: set[str], survey: Survey) -> Iterator[Found]:
    policy = _only(wanted, target)
    for obj in objects:
        for rule, finding in _judged(obj, target, policy, survey):
            yield rule, _problem(rule, finding, reference_to(obj), obj, keeper_of(survey.cluster, obj))


def _of_weak_spread(problem: Problem, group: Group, keeper: ObjectOwner | None, survey: Survey) -> Problem:
    """The usual advice keeps a pod to real zones, so this gives other advice where that would strand one."""
    nodes = survey.state.nodes
    if survey.state.geography.other_cloud:
        return problem._replace(remedy=_advice(_WEAK_SPREAD_ELSEWHERE, keeper))
    if has_no_zones(survey.state):
        return problem._replace(remedy=_advice(GET_ZONES))
    if nodes.non_zonal & nodes.existing and (obstacle := survey.needs_non_zonal(group)):
        return problem._replace(remedy=Remedy.of(f"leave it soft for now: {obstacle}"), variant=None)
    return problem


def _of_affinities(wanted: set[str], survey: Survey) -> Iterator[Found]:
    """The problems of disks' affinities. Thousands of disks share a few affinities, and each is judged once."""
    policy = _only(wanted, VOLUME)
    by_affinity: dict[int, list[tuple[Rule[Any], Finding]]] = {}
    for disk in survey.disk_volumes:
        if disk.is_skipped:
            continue
        if disk.assessment_id not in by_affinity:
            by_affinity[disk.assessment_id] = list(_judged(disk.obj, VOLUME, policy, survey))
        for rule, finding in by_affinity[disk.assessment_id]:
            # A stored volume's affinity can't be edited.
            remedy = by_record(disk.volume, survey.state, "give it its disk's affinity")
            yield rule, Problem(disk.reference, finding.message, remedy, finding.severity, disk.assessment_id)
    yield from _of_each((each for each in survey.volumes if not is_disk_volume(each)), VOLUME, wanted, survey)


def _only(wanted: set[str], target: Target[Any]) -> Policy:
    """A policy in which every rule but the wanted ones is off."""
    kept = {rule.id for rule in RULES if rule.id in wanted and target in (rule.target, *rule.other_targets)}
    return Policy({rule.id: Mode.OFF for rule in RULES if rule.id not in kept})


def _judged(obj: Object, target: Target[Any], policy: Policy, survey: Survey) -> Iterator[tuple[Rule[Any], Finding]]:
    """What the rules find in one object. A snapshot's objects are checked already, so no view validates them again."""
    stored = cast(Json, obj)
    return judge(Subject(target, stored, stored, survey.lookup), policy)


def _problem(rule: Rule[Any], finding: Finding, subject: Reference, obj: object, keeper: ObjectOwner | None) -> Problem:
    variant = repr(dig(obj, *finding.path)) if rule.id in _ALIKE_BY_VALUE else None
    if rule.id in _FIXED_IN_PODS:
        # They say the same of every workload, and no owner undoes the webhook's fix.
        variant, keeper = rule.id, None
    return Problem(subject, finding.message, _advice(finding.remedy or rule.remedy, keeper), finding.severity, variant)


@cache
def _advice(text: str, keeper: ObjectOwner | None = None) -> Remedy:
    return Remedy((Step(at_source(text, keeper), owner=keeper),))
