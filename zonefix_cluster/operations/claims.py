"""What keeps any operation from binding a claim anew. Claims may be whole, or from a snapshot."""

from zonefix_cluster.snapshot.objects import AnyObject
from zonefix_core.documents import dig

_UNFINISHED_CHANGES = ("Resiz", "Modify")  # Parts of the types of a claim's conditions.


def is_being_changed(claim: AnyObject) -> bool:
    """Binding again sets a claim's capacity to its volume's, and the kubelet would think the work done."""
    types = [each["type"] for each in dig(claim, "status", "conditions") or ()]
    has_condition = any(part in each for each in types for part in _UNFINISHED_CHANGES)
    return has_condition or bool(dig(claim, "status", "modifyVolumeStatus"))
