from zonefix_core.azure_disk import class_sku, is_lrs, is_managed_disk_class, sku_parameter
from zonefix_core.documents import quote
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import blob_class, storage_class
from zonefix_core.views import STORAGE_CLASS, StorageClass

_WITHOUT_ZRS_FORM = ("premiumv2_lrs", "ultrassd_lrs")


def check(new: StorageClass, old: StorageClass | None) -> Finding | None:
    sku = class_sku(new)
    if not is_managed_disk_class(new) or not is_lrs(sku):
        return None
    named = sku_parameter(new.get("parameters"))
    path = ("parameters", named[0]) if named else ("provisioner",)
    remedy = "this SKU has no ZRS form, so replicate across zones in the application"
    message = f"{quote(sku)} disks are unavailable while their zone is down"
    return Finding(path, message, remedy=remedy if sku.lower() in _WITHOUT_ZRS_FORM else "")


RULE = Rule(
    id="class-not-zone-redundant",
    target=STORAGE_CLASS,
    summary="An LRS Azure disk class",
    why=(
        "An LRS disk lives in one zone, and its pod can't restart anywhere else. That suits an application that "
        "replicates itself across zones, and few others."
    ),
    remedy="use Premium_ZRS or StandardSSD_ZRS, unless the application replicates across zones itself",
    severity="info",
    modes=(Mode.WARN,),
    in_admission=False,
    applies_to_patches=False,
    check=check,
    examples=(
        Example(
            "An LRS class",
            storage_class("Premium_LRS"),
            '"Premium_LRS" disks are unavailable while their zone is down',
        ),
        Example("An old blob class, which has no zones", blob_class()),
        Example("A ZRS class", storage_class("StandardSSD_ZRS")),
        Example("A class whose SKU is still a placeholder", storage_class("${SKU}")),
        Example("Another driver's class", storage_class("Premium_LRS", provisioner="file.csi.azure.com")),
    ),
)
