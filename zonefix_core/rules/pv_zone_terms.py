from zonefix_core.azure_disk import VOLUME_CEL, is_disk_volume
from zonefix_core.edits import Edit
from zonefix_core.merge import NODE_SELECTOR, merge_zone_terms
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import split_terms, term, volume
from zonefix_core.selectors import VOLUME_TERMS, only_renames_beta_keys, volume_terms
from zonefix_core.views import VOLUME, Volume
from zonefix_core.zones import BETA_KEY, STANDARD_KEY


def check(new: Volume, old: Volume | None) -> Finding | None:
    terms = volume_terms(new)
    if not is_disk_volume(new):
        return None
    # A stored affinity is immutable, so merging it during an unrelated update would get that update refused.
    if old is not None and only_renames_beta_keys(volume_terms(old), terms):
        return None
    if (merge := merge_zone_terms(terms, NODE_SELECTOR)) is None:
        return None
    return Finding(VOLUME_TERMS, merge.problem, (Edit(VOLUME_TERMS, merge.terms),))


_SPLIT = '4 zones in separate terms; Karpenter will always launch in the first, "eastus2-1"'

RULE = Rule(
    id="pv-zone-terms",
    target=VOLUME,
    summary="An Azure disk volume whose zones are split over several terms",
    why=(
        "The Azure Disk driver gives a ZRS volume one term for each zone. Older Karpenter reads only the first, "
        "and leaves a pod that needs another zone Pending. Current Karpenter takes the first that works, and so "
        "puts every such pod in zone 1. One term that lists all the zones selects the same nodes and cures both."
    ),
    remedy="merge them into one term (zonefix check --print-fixed; for a stored volume, zonefix repair first)",
    fixed="merged them into one term; if this volume has a manifest, commit the merged form",
    modes=(Mode.FIX, Mode.WARN),
    operations=("CREATE", "UPDATE"),
    prefilter=(
        "has(object.spec.nodeAffinity) && has(object.spec.nodeAffinity.required)"
        " && size(object.spec.nodeAffinity.required.nodeSelectorTerms) > 1"
        " && (oldObject == null || !has(oldObject.spec.nodeAffinity)"
        f" || oldObject.spec.nodeAffinity != object.spec.nodeAffinity) && {VOLUME_CEL}"
    ),
    check=check,
    details=(
        "It covers the `disk.csi.azure.com` driver and in-tree `azureDisk` volumes, whatever their SKU. Terms that "
        "differ only in the values of their one `In` expression on a zone key are replaced, where the first stood, "
        "by a term with the real zones and then, if there were any, a term with the non-zonal values. Both are "
        "sorted. A term with an invalid value, or with two `In` expressions on that key, stays as it is. This merged "
        "form is the same in every release.\n\n"
        "On UPDATE it acts only if the request changes the affinity by more than renaming beta keys. Volumes from "
        "before the webhook therefore stay editable, and the split manifest of a merged volume can be applied again "
        "for as long as the webhook is patching."
    ),
    examples=(
        Example("A ZRS volume as the driver writes it", volume(split_terms()), _SPLIT),
        Example(
            "The split manifest of a merged volume, applied again",
            volume(split_terms()),
            _SPLIT,
            old=volume([term("eastus2-1", "eastus2-2", "eastus2-3", "eastus2-4"), term("")]),
        ),
        Example("An LRS volume", volume([term("eastus2-2")], "Premium_LRS")),
        Example("One real zone beside a non-zonal term", volume([term("eastus2-2"), term("")])),
        Example("Another driver's volume", volume(split_terms(), driver="file.csi.azure.com")),
        Example(
            "An update that leaves the affinity as it is",
            volume(split_terms(), labels={"team": "data"}),
            old=volume(split_terms()),
        ),
        Example(
            "An update that only renames beta keys",
            volume(split_terms(STANDARD_KEY)),
            old=volume(split_terms(BETA_KEY)),
        ),
    ),
)
