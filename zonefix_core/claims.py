"""What the input shows of a claim's storage."""

from zonefix_core.azure_disk import is_disk_class, is_disk_volume
from zonefix_core.documents import Json, dig
from zonefix_core.lookup import Lookup

_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"


def access_modes(claim_or_volume: Json) -> list[object]:
    modes = dig(claim_or_volume, "spec", "accessModes")
    return modes if isinstance(modes, list) else []


def bound_volume(claim: Json, lookup: Lookup) -> Json | None:
    name = dig(claim, "spec", "volumeName")
    return lookup.find("PersistentVolume", str(name)) if name else None


def is_on_disk(claim: Json, lookup: Lookup) -> bool:
    """Whether the claim is known to get an Azure disk. A class's name alone proves nothing."""
    if volume := bound_volume(claim, lookup):
        return is_disk_volume(volume)
    class_name = dig(claim, "metadata", "annotations", _BETA_CLASS) or dig(claim, "spec", "storageClassName")
    if class_name:
        storage_class = lookup.find("StorageClass", str(class_name))
    elif class_name is None and not dig(claim, "spec", "volumeName"):
        storage_class = lookup.default_class()
    else:
        return False
    return storage_class is not None and is_disk_class(storage_class)
