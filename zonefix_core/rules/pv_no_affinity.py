from zonefix_core.azure_disk import is_blob_volume, is_disk_volume, is_zrs, sku_hint
from zonefix_core.documents import quote
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import term, volume
from zonefix_core.selectors import volume_terms
from zonefix_core.views import VOLUME, Volume
from zonefix_core.zones import DISK_KEY

_ANYWHERE = "it has no affinity, so its pod may go anywhere, but its disk may attach in only one zone"


def check(new: Volume, old: Volume | None) -> Finding | None:
    if not is_disk_volume(new) or is_blob_volume(new) or volume_terms(new):
        return None
    path = ("spec", "csi" if (new.get("spec") or {}).get("csi") else "azureDisk")
    if is_zrs(sku := sku_hint(new)):
        message = f"it has no affinity, which is harmless if its disk really is {quote(sku)}"
        return Finding(path, message, severity="info")
    return Finding(path, _ANYWHERE)


RULE = Rule(
    id="pv-no-affinity",
    target=VOLUME,
    summary="An Azure disk volume with no node affinity",
    why=(
        "The scheduler may send its pod to any zone. Unless the disk is ZRS it attaches in only one, so the pod works "
        "until the day it moves, and then stays in ContainerCreating."
    ),
    remedy=(
        f"add a nodeAffinity with one term that requires {DISK_KEY} In [the disk's zones, such as eastus2-1]"
        " (for a stored volume, zonefix repair --disks FILE)"
    ),
    modes=(Mode.WARN,),
    in_admission=False,
    applies_to_patches=False,
    check=check,
    details=(
        "It is only `info` if the disk is ZRS. `check` goes by the SKU in the volume's attributes, and `scan` by "
        "Azure's record in `--disks`."
    ),
    examples=(
        Example("A static disk", volume(None, "Premium_LRS"), _ANYWHERE),
        Example(
            "A static disk that says it is ZRS",
            volume(None),
            'it has no affinity, which is harmless if its disk really is "Premium_ZRS"',
        ),
        Example("A disk with its zone", volume([term("eastus2-2")], "Premium_LRS")),
        Example("A file share", volume(None, driver="file.csi.azure.com")),
    ),
)
