from collections.abc import Iterator
from typing import cast

from zonefix_cluster.findings import Remedy
from zonefix_cluster.remedies.volumes import class_merge_step
from zonefix_cluster.scan.rule import Problem, ScanExample, in_place_of
from zonefix_cluster.scan.rules.pv_zone_terms import HARMLESS
from zonefix_cluster.scan.samples import NODE_POOL, ZONES
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.kinds.storage_class import StorageClass
from zonefix_cluster.snapshot.objects import name_of, reference_to
from zonefix_cluster.snapshot.pod_volumes import PodVolume, Source
from zonefix_core import views
from zonefix_core.azure_disk import DRIVER
from zonefix_core.documents import Json
from zonefix_core.engine import is_skipped
from zonefix_core.rule import Finding
from zonefix_core.rules import class_zone_terms
from zonefix_core.samples import storage_class, topology


def find(survey: Survey) -> Iterator[Problem]:
    for each in survey.cluster.all(kinds.STORAGE_CLASS):
        if finding := split_in(each):
            new_volume = PodVolume(Source.UNBOUND_CLAIM, name_of(each), [], DRIVER, storage_class=each)
            step = class_merge_step(new_volume, survey.state)
            remedy = Remedy((step,)) if step else None
            if survey.has_karpenter:
                yield Problem(reference_to(each), finding.message, remedy)
            else:
                yield Problem(reference_to(each), HARMLESS, remedy, "info")


def split_in(stored: StorageClass) -> Finding | None:
    if is_skipped(cast(Json, stored)):
        return None
    return class_zone_terms.check(cast(views.StorageClass, stored), None)


_SPLIT = storage_class(allowedTopologies=[topology(zone) for zone in ZONES])

RULE = in_place_of(
    class_zone_terms.RULE,
    find,
    details="It is only `info` in a cluster without Karpenter.",
    examples=(
        ScanExample("A split class, with Karpenter", (_SPLIT, NODE_POOL), "warning"),
        ScanExample("A split class, without Karpenter", (_SPLIT,), "info"),
        ScanExample("A class with one term", (storage_class(allowedTopologies=[topology(*ZONES)]), NODE_POOL)),
    ),
)
