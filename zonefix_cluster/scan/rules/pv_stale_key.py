from collections.abc import Iterator

from zonefix_cluster.findings import Remedy
from zonefix_cluster.remedies.volumes import by_record, by_repair
from zonefix_cluster.scan.rule import Problem, ScanExample, ScanRule
from zonefix_cluster.scan.samples import ZONE_1, disk
from zonefix_cluster.scan.survey import DiskVolume, Survey
from zonefix_cluster.snapshot.objects import phase_of
from zonefix_cluster.volumes.faults import MissingLabel
from zonefix_cluster.wording import listed
from zonefix_core.rules import zone_key_unknown
from zonefix_core.samples import term
from zonefix_core.zones import BETA_KEY, STANDARD_KEY, ZONE_KEYS

_BY_HAND = Remedy.of("give the label to the nodes that it is meant for, since a repair keeps such a requirement")


def find(survey: Survey) -> Iterator[Problem]:
    for each in survey.disk_volumes:
        if fault := each.assessment.find(MissingLabel):
            is_broken = fault.in_every_term and phase_of(each.obj) != "Released"
            message = f"it requires the label {listed(fault.keys)}, which no node has"
            variant = fault.keys, fault.outlasts_repair
            yield Problem(
                each.reference, message, _remedy(each, fault, survey), "" if is_broken else "warning", variant
            )


def _remedy(volume: DiskVolume, fault: MissingLabel, survey: Survey) -> Remedy | None:
    if not fault.outlasts_repair:
        return by_repair(volume.volume, survey.state, "use the current key")
    if volume.volume.disk is None and set(fault.keys) <= set(ZONE_KEYS):
        return by_record(volume.volume, survey.state, "give it its disk's affinity")
    return _BY_HAND


_OLD = term(ZONE_1, key=BETA_KEY)

RULE = ScanRule(
    id="pv-stale-key",
    severity="error",
    summary="An Azure disk volume that requires a label key that no node has",
    why=(
        "Volumes from before the CSI driver ask for `failure-domain.beta.kubernetes.io` labels, which current nodes "
        "lack. Karpenter takes the old key for the new one and launches nodes that the scheduler then can't use."
    ),
    remedy="rename the key (zonefix repair)",
    details=(
        "It is a `warning` if another of the volume's terms still works, or if the volume is Released. It takes the "
        "place of `zone-key-unknown` for that volume."
    ),
    supersedes=(zone_key_unknown.RULE.id,),
    find=find,
    examples=(
        ScanExample("The beta zone key", disk([_OLD]), "error"),
        ScanExample("The beta zone key, beside a term that works", disk([_OLD, term(ZONE_1)]), "warning"),
        ScanExample("A label of your own that no node has", disk([term("db", key="example.com/tier")]), "error"),
        ScanExample("The standard key in place of the driver's", disk([term(ZONE_1, key=STANDARD_KEY)])),
    ),
)
