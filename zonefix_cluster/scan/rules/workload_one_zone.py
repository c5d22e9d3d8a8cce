from collections.abc import Iterator
from functools import partial

from zonefix_cluster.findings import Step
from zonefix_cluster.remedies.deferred import DeferredRemedy
from zonefix_cluster.remedies.one_zone import steps_for_group
from zonefix_cluster.scan.rule import Problem, ScanExample, ScanRule
from zonefix_cluster.scan.samples import NON_ZONAL_NODE, ZONE_1, deployment, stateful_set
from zonefix_cluster.scan.survey import NOT_REPLICATED, Survey
from zonefix_cluster.snapshot.kinds.pod import node_name_of
from zonefix_cluster.snapshot.workloads import Group
from zonefix_core.samples import term
from zonefix_core.zones import STANDARD_KEY


def find(survey: Survey) -> Iterator[Problem]:
    for group in survey.groups:
        if len(group.pods) < 2 or group.reference.kind in NOT_REPLICATED:
            continue
        zone = survey.only_zone_of(group.pods)
        if (
            zone
            and (count := sum(bool(node_name_of(pod)) for pod in group.pods)) > 1
            and survey.has_objective(group.pods[0])
        ):
            message = f"all {count:,} of its scheduled replicas are in {zone}"
            variant = None if survey.zonal_disks(group.pods) else (count, zone)
            yield Problem(
                group.reference, message, DeferredRemedy(partial(_steps, group, zone, survey)), variant=variant
            )


def _steps(group: Group, zone: str, survey: Survey) -> tuple[Step, ...]:
    return tuple(steps_for_group(group, zone, survey.zonal_disks, survey.state))


RULE = ScanRule(
    id="workload-one-zone",
    severity="warning",
    summary="A workload with several replicas, all in one zone",
    why="Its replicas guard against the loss of a node, but not of that zone. `zonefix drill` says what follows.",
    remedy=f"add a spread over {STANDARD_KEY}, or move some of its LRS disks to other zones (zonefix migrate)",
    details="Jobs, DaemonSets and workloads whose objective is `none` are left out.",
    is_about_azure=False,
    supersedes=("quorum-one-zone",),
    find=find,
    examples=(
        ScanExample("Two replicas in one zone", deployment("apps-1", "apps-1"), "warning"),
        ScanExample(
            "Two replicas in one zone, on LRS disks", stateful_set("apps-1", "apps-1", terms=[term(ZONE_1)]), "warning"
        ),
        ScanExample("Replicas in two zones", deployment("apps-1", "apps-2")),
        ScanExample("One replica, and another that is Pending", deployment("apps-1", None)),
        ScanExample("Replicas on non-zonal nodes", (*deployment("regional-0", "regional-0"), NON_ZONAL_NODE)),
    ),
)
