from collections.abc import Iterator

from zonefix_cluster.remedies.volumes import by_repair
from zonefix_cluster.scan.rule import Problem, ScanExample, in_place_of
from zonefix_cluster.scan.samples import MERGED_TERMS, NODE_POOL, disk
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.volumes.faults import SplitTerms
from zonefix_core.merge import NODE_SELECTOR, Merge, merge_zone_terms
from zonefix_core.rules import pv_zone_terms
from zonefix_core.samples import split_terms
from zonefix_core.selectors import with_stable_keys

HARMLESS = "its zones are in separate terms, which does no harm while the cluster has no Karpenter"


def find(survey: Survey) -> Iterator[Problem]:
    merges: dict[int, Merge | None] = {}  # Thousands of volumes share a few affinities.
    for each in survey.disk_volumes:
        if not each.assessment.find(SplitTerms) or each.is_skipped:
            continue
        remedy = by_repair(each.volume, survey.state, "merge them into one term")
        if not survey.has_karpenter:
            yield Problem(each.reference, HARMLESS, remedy, "info", variant=True)
            continue
        if each.assessment_id not in merges:
            merges[each.assessment_id] = merge_zone_terms(with_stable_keys(each.volume.terms), NODE_SELECTOR)
        if merge := merges[each.assessment_id]:
            yield Problem(each.reference, merge.problem, remedy, variant=(tuple(merge.zones), tuple(merge.leading)))


RULE = in_place_of(
    pv_zone_terms.RULE,
    find,
    details="It is only `info` in a cluster without Karpenter, since kube-scheduler reads every term.",
    examples=(
        ScanExample("A split volume, with Karpenter", (*disk(split_terms(), "Premium_ZRS"), NODE_POOL), "warning"),
        ScanExample("A split volume, without Karpenter", disk(split_terms(), "Premium_ZRS"), "info"),
        ScanExample("A merged volume", (*disk(MERGED_TERMS, "Premium_ZRS"), NODE_POOL)),
    ),
)
