from collections.abc import Iterator

from zonefix_cluster.scan.admission import is_drivers_form_merged
from zonefix_cluster.scan.rule import Problem, ScanExample, ScanRule
from zonefix_cluster.scan.samples import MERGED_TERMS, ZONE_1, ZONE_2, disk
from zonefix_cluster.scan.survey import Survey
from zonefix_cluster.snapshot.deploy_tools import deploy_tool_of, manifest_is_merged
from zonefix_cluster.snapshot.objects import annotations_of
from zonefix_core import labels
from zonefix_core.admission_policy import policy_and_binding
from zonefix_core.rules import pv_zone_terms
from zonefix_core.samples import term


def find(survey: Survey) -> Iterator[Problem]:
    for each in survey.disk_volumes:
        annotations = annotations_of(each.obj)
        was_merged = pv_zone_terms.RULE.id in annotations.get(labels.FIXED, "")
        was_repaired = labels.REPAIRED in annotations
        if not (was_merged or was_repaired) or manifest_is_merged(each.obj) or not (owner := deploy_tool_of(each.obj)):
            continue
        tool = owner.tool.value
        message = f"zonefix changed its terms, but {tool} manages it from a manifest that may still have the old ones"
        # A repair may have changed the zones too, which no merge makes up for.
        if survey.admission.has_policy and not was_repaired and is_drivers_form_merged(each.volume.terms):
            message += "; the admission policy merges those each time that they are applied"
            yield Problem(each.reference, message, severity="info", variant=tool)
        else:
            yield Problem(each.reference, message, variant=tool)


_FIXED = {labels.FIXED: pv_zone_terms.RULE.id}
_HELM = {"meta.helm.sh/release-name": "db"}
_MERGED = disk(MERGED_TERMS, annotations=_FIXED | _HELM)
_REPAIRED = disk(MERGED_TERMS, annotations={labels.REPAIRED: "1"} | _HELM)
_UNUSUAL = disk([term(ZONE_1, ZONE_2)], annotations=_FIXED | _HELM)

RULE = ScanRule(
    id="pv-manifest-drift",
    severity="warning",
    summary="A volume that zonefix merged or repaired, whose manifest elsewhere may still be split",
    why=(
        "A stored affinity is immutable. Applying the split manifest again works only while the webhook or the "
        "admission policy is there to merge it. So with the webhook alone a sync fails whenever that is down, and with "
        "neither it fails for good."
    ),
    remedy="commit the new form (zonefix check --print-fixed), then remove its zonefix/fixed or /repaired annotation",
    details=(
        "It covers volumes that kubectl apply, Helm, Argo CD or Flux manage. It ends by itself once the last applied "
        "manifest has the merged form, where the tool records that on the volume. It is only `info` if the admission "
        "policy is installed, and the volume has the form that the policy makes."
    ),
    find=find,
    examples=(
        ScanExample("A merged volume from a Helm chart", _MERGED, "warning"),
        ScanExample("A merged volume from a Helm chart, with the policy", (*_MERGED, *policy_and_binding()), "info"),
        ScanExample("A repaired volume, even with the policy", (*_REPAIRED, *policy_and_binding()), "warning"),
        ScanExample("A form that only the webhook merges", (*_UNUSUAL, *policy_and_binding()), "warning"),
        ScanExample("A merged volume that the driver made", disk(MERGED_TERMS, annotations=_FIXED)),
        ScanExample("A chart's volume that zonefix never changed", disk(MERGED_TERMS, annotations=_HELM)),
    ),
)
