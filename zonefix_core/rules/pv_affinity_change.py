from zonefix_core import labels
from zonefix_core.azure_disk import VOLUME_CEL, is_disk_volume, is_zrs, sku_hint
from zonefix_core.documents import dig
from zonefix_core.reach import TooComplexError, reaches_beyond
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import split_terms, term, volume
from zonefix_core.selectors import (
    VOLUME_TERMS,
    keys_of,
    only_renames_beta_keys,
    volume_terms,
    with_stable_keys,
)
from zonefix_core.views import VOLUME, Volume
from zonefix_core.zones import BETA_KEY, STABLE_KEYS, STANDARD_KEY

_NARROWS = "the new affinity drops nodes, and the scheduler may still send a pod to one of them"
_WIDENS = "the new affinity adds nodes, but the disk is not known to be ZRS and may not attach there"


def check(new: Volume, old: Volume | None) -> Finding | None:
    if old is None or not is_disk_volume(new):
        return None
    before, after = volume_terms(old), volume_terms(new)
    if not before or only_renames_beta_keys(before, after):
        return None
    still_used = keys_of(after)
    before = with_stable_keys(before, {beta: key for beta, key in STABLE_KEYS.items() if beta not in still_used})
    try:
        if not _known_zrs(new) and reaches_beyond(after, before):
            return Finding(VOLUME_TERMS, _WIDENS)
        if reaches_beyond(before, after):
            return Finding(VOLUME_TERMS, _NARROWS, remedy="stop its pods before the change, and start them after it")
    except TooComplexError:
        pass  # Never refuse an object on a guess.
    return None


def _known_zrs(new: Volume) -> bool:
    return is_zrs(dig(new, "metadata", "annotations", labels.DISK_SKU) or sku_hint(new))


_ONE, _TWO = [term("eastus2-1")], [term("eastus2-1", "eastus2-2")]
_LRS = volume(_ONE, "Premium_LRS")

RULE = Rule(
    id="pv-affinity-change",
    target=VOLUME,
    summary="An update that narrows a volume's affinity, or widens that of a disk not known to be ZRS",
    why=(
        "With the MutablePVNodeAffinity feature gate, from Kubernetes 1.35, a volume's affinity can be edited, and "
        "nothing checks the edit against the disk. Widening it lets pods go where an LRS disk can't attach. "
        "Narrowing it can race the scheduler and leave a pod in ContainerCreating."
    ),
    remedy=f"check with az disk show, and if it is ZRS annotate the volume {labels.DISK_SKU}=<its SKU>",
    modes=(Mode.WARN, Mode.DENY),
    operations=("UPDATE",),
    prefilter=(
        "oldObject != null && has(oldObject.spec.nodeAffinity)"
        " && (!has(object.spec.nodeAffinity) || oldObject.spec.nodeAffinity != object.spec.nodeAffinity)"
        f" && {VOLUME_CEL}"
    ),
    applies_to_stored=False,
    check=check,
    details=(
        "It compares the nodes selected, not the text. A disk is known to be ZRS if the `zonefix/disk-sku` annotation "
        "says so or, without that annotation, if the volume's own SKU attribute does. Without the feature gate, "
        "which is off on AKS, the API server refuses every change that this rule would report."
    ),
    examples=(
        Example("Widening an LRS volume", volume(_TWO, "Premium_LRS"), _WIDENS, old=_LRS),
        Example("Removing an LRS volume's affinity", volume(None, "Premium_LRS"), _WIDENS, old=_LRS),
        Example("Narrowing a ZRS volume", volume(_ONE), _NARROWS, old=volume(_TWO)),
        Example("Widening a ZRS volume", volume(_TWO), old=volume(_ONE)),
        Example(
            "Widening a converted disk that has the `zonefix/disk-sku` annotation",
            volume(_TWO, "Premium_LRS", annotations={labels.DISK_SKU: "Premium_ZRS"}),
            old=_LRS,
        ),
        Example(
            "Other words for the same nodes",
            volume([term("eastus2-1", "eastus2-2", "eastus2-3", "eastus2-4"), term("")], "Premium_LRS"),
            old=volume(split_terms(), "Premium_LRS"),
        ),
        Example("Setting an affinity where there was none", _LRS, old=volume(None, "Premium_LRS")),
        Example(
            "Renaming beta keys",
            volume([term("eastus2-1", key=STANDARD_KEY)], "Premium_LRS"),
            old=volume([term("eastus2-1", key=BETA_KEY)], "Premium_LRS"),
        ),
    ),
)
