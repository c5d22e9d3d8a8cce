"""Whether an object is meant for Azure. A repository may serve several clouds, and another's names are no mistake."""

from zonefix_core.azure_disk import is_disk_class, is_disk_volume
from zonefix_core.documents import dig
from zonefix_core.subject import Subject
from zonefix_core.topology import label_uses
from zonefix_core.views import NODE_POOL, POD
from zonefix_core.zones import STANDARD_KEY, is_azure_zone

ZONE_FORM = "write each zone as REGION-NUMBER in lower case, such as eastus2-1"


def how_to_write_zones(subject: Subject) -> str:
    if zones := _azure_zones(subject):
        return f"write each zone as the nodes' labels have it: {', '.join(zones)}"
    return ZONE_FORM


def _azure_zones(subject: Subject) -> list[str]:
    """Those that the input's nodes are in."""
    return sorted(filter(is_azure_zone, subject.lookup.node_label_values(STANDARD_KEY)))


def is_for_azure(subject: Subject) -> bool:
    """Whether it is meant for Azure alone. False if nothing shows it."""
    if subject.target is POD:
        # One that names an Azure zone too is written to run in either cloud.
        asked = (value for use in label_uses(subject) for value in use.values)
        return bool(_azure_zones(subject)) and not any(map(is_azure_zone, asked))
    if subject.target is NODE_POOL:
        node_class: object = dig(subject.view, "spec", "template", "spec", "nodeClassRef", "kind")
        return node_class == "AKSNodeClass"
    return is_disk_volume(subject.view) or is_disk_class(subject.view)
