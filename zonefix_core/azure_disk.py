"""What Kubernetes objects say about Azure disks."""

from collections.abc import Mapping
from typing import Any

from zonefix_core.documents import dig

DRIVER = "disk.csi.azure.com"
IN_TREE_PROVISIONER = "kubernetes.io/azure-disk"
PROVISIONERS = (DRIVER, IN_TREE_PROVISIONER)
DEFAULT_SKU = "StandardSSD_LRS"
# Unmanaged disks, which are blobs in a storage account and have no zone.
_BLOB_KINDS = ("shared", "dedicated")

VOLUME_CEL = f"(has(object.spec.azureDisk) || has(object.spec.csi) && object.spec.csi.driver == '{DRIVER}')"
CLASS_CEL = f"object.provisioner in {list(PROVISIONERS)}"


def is_disk_volume(volume: Mapping[str, Any]) -> bool:
    return dig(volume, "spec", "csi", "driver") == DRIVER or dig(volume, "spec", "azureDisk") is not None


def is_disk_class(storage_class: Mapping[str, Any]) -> bool:
    return storage_class.get("provisioner") in PROVISIONERS


def is_blob_volume(volume: Mapping[str, Any]) -> bool:
    disk = dig(volume, "spec", "azureDisk")
    return str(dig(disk, "kind")).lower() in _BLOB_KINDS or str(dig(disk, "diskURI")).lower().endswith(".vhd")


def is_managed_disk_class(storage_class: Mapping[str, Any]) -> bool:
    """Whether its disks can have zones, unlike those of an old blob class."""
    kind = parameter(storage_class.get("parameters"), "kind")
    return is_disk_class(storage_class) and not (kind and kind[1].lower() in _BLOB_KINDS)


def parameter(parameters: Mapping[str, Any] | None, *names: str) -> tuple[str, str] | None:
    """The key and value of a driver parameter, whose key may be in any case."""
    for key, value in (parameters or {}).items():
        if key.lower() in names and isinstance(value, str) and value:
            return key, value
    return None


def sku_parameter(parameters: Mapping[str, Any] | None) -> tuple[str, str] | None:
    """The SKU in a class's parameters or a volume's attributes. On a volume it is only a hint."""
    return parameter(parameters, "skuname", "storageaccounttype")


def sku_hint(volume: Mapping[str, Any]) -> str:
    """The SKU that a volume claims to have, if any. It goes stale when the disk is converted."""
    found = sku_parameter(dig(volume, "spec", "csi", "volumeAttributes"))
    return found[1] if found else ""


def class_sku(storage_class: Mapping[str, Any]) -> str:
    found = sku_parameter(storage_class.get("parameters"))
    return found[1] if found else DEFAULT_SKU


def binds_lrs_at_once(storage_class: Mapping[str, Any]) -> bool:
    """Whether a class makes an LRS disk as soon as it is claimed, without waiting for the pod."""
    is_immediate = (storage_class.get("volumeBindingMode") or "Immediate") == "Immediate"
    return is_managed_disk_class(storage_class) and is_immediate and is_lrs(class_sku(storage_class))


def is_lrs(sku: str) -> bool:
    """Not simply the opposite of `is_zrs`: a manifest may hold a placeholder, such as ${SKU}."""
    return sku.strip().upper().endswith("_LRS")


def is_zrs(sku: str) -> bool:
    return sku.strip().upper().endswith("_ZRS")
