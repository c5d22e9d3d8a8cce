from zonefix_core.azure_disk import CLASS_CEL, binds_lrs_at_once, class_sku, parameter
from zonefix_core.documents import quote
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import blob_class, storage_class, topology
from zonefix_core.views import STORAGE_CLASS, StorageClass
from zonefix_core.zones import ZONE_KEYS, is_zonal


def check(new: StorageClass, old: StorageClass | None) -> Finding | None:
    # The binding mode is immutable, so a class that was already like this must stay editable.
    if not _places_disks_blindly(new) or (old is not None and _places_disks_blindly(old)):
        return None
    message = f"{quote(class_sku(new))} disks get their zone before their pod has a node"
    return Finding(("volumeBindingMode",), message)


def _places_disks_blindly(new: StorageClass) -> bool:
    return binds_lrs_at_once(new) and not _is_held_to_one_zone(new)


def _is_held_to_one_zone(new: StorageClass) -> bool:
    in_tree = parameter(new.get("parameters"), "zone", "zones")
    if in_tree and "," not in in_tree[1]:
        return True
    zones: set[str] = set()
    for term in new.get("allowedTopologies") or ():
        lists = [
            {value if is_zonal(value) else "" for value in each.get("values") or ()}
            for each in term.get("matchLabelExpressions") or ()
            if each.get("key") in ZONE_KEYS
        ]
        if not lists:
            return False
        zones |= set.intersection(*lists)
    return len(zones) == 1


_BLIND = '"Premium_LRS" disks get their zone before their pod has a node'
_ONE_ZONE = storage_class("Premium_LRS", "Immediate", allowedTopologies=[topology("eastus2-1")])

RULE = Rule(
    id="class-immediate-lrs",
    target=STORAGE_CLASS,
    summary="An LRS Azure disk class that binds Immediate and isn't held to one zone",
    why=(
        "With Immediate binding, which is the default, the driver picks the disk's zone knowing nothing of the pod. "
        "An LRS disk attaches only in that zone, which may have no node for the pod, or may differ from the zone of "
        "the pod's other disks."
    ),
    remedy="create the class with volumeBindingMode: WaitForFirstConsumer, or with a ZRS SKU",
    modes=(Mode.WARN, Mode.DENY),
    operations=("CREATE", "UPDATE"),
    prefilter=(
        f"{CLASS_CEL} && object.volumeBindingMode == 'Immediate'"
        " && (oldObject == null || has(oldObject.allowedTopologies)"
        " && (!has(object.allowedTopologies) || oldObject.allowedTopologies != object.allowedTopologies))"
    ),
    applies_to_patches=False,
    check=check,
    details=(
        "With no SKU a class is `StandardSSD_LRS`. On UPDATE it acts only if the class's `allowedTopologies` kept it "
        "to one zone, and no longer do."
    ),
    examples=(
        Example("An LRS class that binds at once", storage_class("Premium_LRS", "Immediate"), _BLIND),
        Example(
            "A class that names no SKU",
            storage_class(binding="Immediate", parameters={}),
            '"StandardSSD_LRS" disks get their zone before their pod has a node',
        ),
        Example(
            "An update that opens a class to more zones",
            storage_class("Premium_LRS", "Immediate"),
            _BLIND,
            old=_ONE_ZONE,
        ),
        Example("A class that waits for the pod", storage_class("Premium_LRS")),
        Example(
            "A ZRS class",
            storage_class(binding="Immediate", parameters={"storageAccountType": "premium_zrs"}),
        ),
        Example("A class held to one zone", _ONE_ZONE),
        Example("An old blob class, which has no zones", blob_class()),
        Example(
            "An update to a class that was already like this",
            storage_class("Premium_LRS", "Immediate", allowVolumeExpansion=True),
            old=storage_class("Premium_LRS", "Immediate"),
        ),
    ),
)
