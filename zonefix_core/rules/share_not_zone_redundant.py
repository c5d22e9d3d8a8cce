from zonefix_core.azure_disk import parameter, sku_parameter
from zonefix_core.documents import Json, quote
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import storage_class
from zonefix_core.views import STORAGE_CLASS, StorageClass

_PROVISIONERS = ("file.csi.azure.com", "kubernetes.io/azure-file")
_ONE_ZONE_ENDINGS = ("_LRS", "_GRS", "_RAGRS")  # GRS is LRS within each of its two regions.


def check(new: StorageClass, old: StorageClass | None) -> Finding | None:
    parameters = new.get("parameters")
    # An account that exists already has its own redundancy, whatever the class says.
    if new.get("provisioner") not in _PROVISIONERS or parameter(parameters, "storageaccount"):
        return None
    if (named := sku_parameter(parameters)) is None:
        return Finding(("provisioner",), "with no SKU its shares are LRS, and unavailable while their zone is down")
    key, sku = named
    if not sku.strip().upper().endswith(_ONE_ZONE_ENDINGS):
        return None
    return Finding(("parameters", key), f"{quote(sku)} shares are unavailable while their zone is down")


def _share_class(**parameters: str) -> Json:
    return storage_class(provisioner=_PROVISIONERS[0], parameters=parameters)


RULE = Rule(
    id="share-not-zone-redundant",
    target=STORAGE_CLASS,
    summary="An LRS Azure Files class",
    why=(
        "Pods in every zone can mount an LRS share, but it lives in one, and Kubernetes doesn't show which. When that "
        "zone is down, all of them lose it."
    ),
    remedy="use Premium_ZRS or Standard_ZRS",
    severity="info",
    modes=(Mode.WARN,),
    in_admission=False,
    applies_to_patches=False,
    check=check,
    examples=(
        Example(
            "An LRS class",
            _share_class(skuName="Premium_LRS"),
            '"Premium_LRS" shares are unavailable while their zone is down',
        ),
        Example(
            "A class that names no SKU",
            _share_class(),
            "with no SKU its shares are LRS, and unavailable while their zone is down",
        ),
        Example("A ZRS class", _share_class(skuName="Standard_ZRS")),
        Example("A class that names its storage account", _share_class(storageAccount="shared")),
    ),
)
