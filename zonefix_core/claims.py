"""What the input shows of a claim's storage."""

from zonefix_core.azure_disk import is_disk_class, is_disk_volume
from zonefix_core.documents import Json, dig
from zonefix_core.lookup import Lookup

_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"


def access_modes(claim: Json) -> list[object]:
    modes = dig(claim, "spec", "accessModes")
    return modes if isinstance(modes, list) else []


def is_on_disk(claim: Json, lookup: Lookup) -> bool:
    """Whether the claim is known to get an Azure disk. A class's name alone proves nothing."""
    volume_name = dig(claim, "spec", "volumeName")
    if volume_name and (volume := lookup.find("PersistentVolume", str(volume_name))):
        return is_disk_volume(volume)
    class_name = dig(claim, "metadata", "annotations", _BETA_CLASS) or dig(claim, "spec", "storageClassName")
    if class_name:
        storage_class = lookup.find("StorageClass", str(class_name))
    elif class_name is None and not volume_name:
        storage_class = lookup.default_class()
    else:
        return False
    return storage_class is not None and is_disk_class(storage_class)
