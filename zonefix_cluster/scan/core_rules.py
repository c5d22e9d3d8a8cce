"""The rules that `check` runs, on a cluster's stored objects."""

from collections.abc import Collection, Iterator
from functools import cache
from typing import Any, cast

from zonefix_cluster.findings import Remedy
from zonefix_cluster.scan.rule import Problem
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.scan.volume_remedies import by_record
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.objects import Object, Reference, reference_to
from zonefix_core.documents import Json, dig
from zonefix_core.offline import judge
from zonefix_core.rule import Finding, Rule
from zonefix_core.rules import (
    class_not_zone_redundant,
    pod_spread_weak,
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
_WEAK_SPREAD_ELSEWHERE = "if the replicas must be in different zones, use DoNotSchedule with nodeTaintsPolicy: Honor"

Found = tuple[Rule[Any], Problem]


def core_problems(survey: Survey, replaced: Collection[str]) -> Iterator[tuple[str, Problem]]:
    """Less those of the rules that `scan` has in a form of its own."""
    is_foreign = bool(survey.state.geography.other_cloud)
    for rule, problem in (*_of_workloads(survey), *_of_other_objects(survey), *_of_volumes(survey)):
        if rule.id in replaced or (is_foreign and rule.id in _ABOUT_AKS_NODES):
            continue
        if is_foreign and rule is pod_spread_weak.RULE:
            problem = problem._replace(remedy=_advice(_WEAK_SPREAD_ELSEWHERE))
        yield rule.id, problem


def _of_workloads(survey: Survey) -> Iterator[Found]:
    for reference, findings in survey.core_findings.items():
        for rule, finding in findings:
            yield rule, _problem(rule, finding, reference, survey.subjects[reference][0].owner)


def _of_other_objects(survey: Survey) -> Iterator[Found]:
    for target in (STORAGE_CLASS, NODE_POOL, CLAIM):
        for obj in survey.cluster.all(kinds.BY_NAME[target.kind]):
            for rule, finding in _judged(obj, target, survey):
                yield rule, _problem(rule, finding, reference_to(obj), obj)


def _of_volumes(survey: Survey) -> Iterator[Found]:
    disks = {each.volume.name: each for each in survey.disk_volumes}
    for obj in survey.volumes:
        for rule, finding in _judged(obj, VOLUME, survey):
            problem = _problem(rule, finding, reference_to(obj), obj)
            if rule.id in _ABOUT_AKS_NODES and (disk := disks.get(problem.subject.name)):
                # A stored affinity can't be edited.
                problem = problem._replace(remedy=by_record(disk, survey, "give it its disk's affinity"))
            yield rule, problem


def _judged(obj: Object, target: Target[Any], survey: Survey) -> Iterator[tuple[Rule[Any], Finding]]:
    """A snapshot's objects have been checked already, so this spares them the views."""
    stored = cast(Json, obj)
    return judge(Subject(target, stored, stored, survey.lookup), survey.policy)


def _problem(rule: Rule[Any], finding: Finding, subject: Reference, obj: object) -> Problem:
    variant = repr(dig(obj, *finding.path)) if rule.id in _ALIKE_BY_VALUE else None
    return Problem(subject, finding.message, _advice(finding.remedy or rule.remedy), finding.severity, variant)


@cache
def _advice(text: str) -> Remedy:
    return Remedy.of(text)
