from zonefix_core.azure_disk import CLASS_CEL, is_managed_disk_class
from zonefix_core.edits import Edit
from zonefix_core.merge import TOPOLOGY_SELECTOR, merge_zone_terms
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import storage_class, topology
from zonefix_core.views import STORAGE_CLASS, StorageClass

_PATH = ("allowedTopologies",)


def check(new: StorageClass, old: StorageClass | None) -> Finding | None:
    terms = new.get("allowedTopologies") or []
    if not is_managed_disk_class(new) or (old is not None and old.get("allowedTopologies") == terms):
        return None
    if (merge := merge_zone_terms(terms, TOPOLOGY_SELECTOR)) is None:
        return None
    return Finding(_PATH, merge.problem, (Edit(_PATH, merge.terms),))


_TERMS = [topology("eastus2-1"), topology("eastus2-2"), topology("eastus2-3")]
_MERGED = [topology("eastus2-1", "eastus2-2", "eastus2-3")]
_SPLIT = '3 zones in separate terms; Karpenter will always launch in the first, "eastus2-1"'

RULE = Rule(
    id="class-zone-terms",
    target=STORAGE_CLASS,
    summary="An Azure disk class whose allowedTopologies are split over several terms",
    why=(
        "For a claim that isn't bound yet, Karpenter reads the class's allowedTopologies as it would a volume's "
        "terms. The first always wins, so the node, and then the disk, always go to that zone."
    ),
    remedy="list the zones in one term (zonefix check --print-fixed)",
    fixed="merged them into one term; commit the merged form",
    modes=(Mode.WARN, Mode.FIX, Mode.DENY),
    operations=("CREATE", "UPDATE"),
    prefilter=(
        f"{CLASS_CEL} && has(object.allowedTopologies) && size(object.allowedTopologies) > 1"
        " && (oldObject == null || !has(oldObject.allowedTopologies)"
        " || oldObject.allowedTopologies != object.allowedTopologies)"
    ),
    check=check,
    details="The terms are merged as in `pv-zone-terms`. On UPDATE it acts only if the request changes them.",
    examples=(
        Example("One term for each zone", storage_class(allowedTopologies=_TERMS), _SPLIT),
        Example(
            "An update that splits the zones",
            storage_class(allowedTopologies=_TERMS),
            _SPLIT,
            old=storage_class(allowedTopologies=_MERGED),
        ),
        Example("All zones in one term", storage_class(allowedTopologies=_MERGED)),
        Example(
            "Another driver's class",
            storage_class(allowedTopologies=_TERMS, provisioner="file.csi.azure.com"),
        ),
        Example(
            "An update that leaves the terms as they are",
            storage_class(allowedTopologies=_TERMS, allowVolumeExpansion=True),
            old=storage_class(allowedTopologies=_TERMS),
        ),
    ),
)
