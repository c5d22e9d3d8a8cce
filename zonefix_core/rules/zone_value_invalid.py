from zonefix_core.cloud import ZONE_FORM, how_to_write_zones, is_for_azure
from zonefix_core.documents import quote, quote_all
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import AKS_NODE, node_pool, pod, required, storage_class, term, topology, volume
from zonefix_core.subject import Subject
from zonefix_core.topology import LabelUse, label_uses, steps_for_storage
from zonefix_core.views import NODE_POOL, POD, STORAGE_CLASS, VOLUME, Pod
from zonefix_core.zones import (
    DISK_KEY,
    NON_ZONAL_VALUES,
    STANDARD_KEY,
    ZONE_KEYS,
    is_azure_zone,
    is_misspelt_zone,
    is_placeholder,
)


def inspect(subject: Subject) -> Finding | None:
    wrong: dict[str, LabelUse] = {}
    for use in label_uses(subject):
        if use.key in ZONE_KEYS and use.operator == "In":
            for value in _invalid_values(use, subject):
                wrong.setdefault(value, use)
    if not wrong:
        return None
    if len(wrong) == 1:
        message = f"it asks for the zone {quote(*wrong)}, which is not a zone name on AKS"
    else:
        message = f"it asks for the zones {quote_all(list(wrong))}, which are not zone names on AKS"
    uses = list(wrong.values())
    steps = [how_to_write_zones(subject), *steps_for_storage(subject, uses)]
    return Finding(uses[0].path, message, remedy=", and ".join(steps))


def _invalid_values(use: LabelUse, subject: Subject) -> list[str]:
    # Zones count from 1, so a list with "0" asks for non-zonal nodes on purpose. The disk key has no fault domains.
    wants_non_zonal = "0" in use.values and (use.key != DISK_KEY or subject.target is NODE_POOL)
    on_nodes = subject.lookup.node_label_values(use.key)

    def is_invalid(value: str) -> bool:
        if value.isdigit():
            return not wants_non_zonal
        if not value or value in on_nodes or is_placeholder(value):
            return False
        return is_misspelt_zone(value) or (not is_azure_zone(value) and is_for_azure(subject))

    return [value for value in use.values if is_invalid(value)]


def _asks_for(value: str) -> str:
    return f'it asks for the zone "{value}", which is not a zone name on AKS'


_EXCLUDES = {"matchExpressions": [{"key": STANDARD_KEY, "operator": "NotIn", "values": ["1", "2"]}]}
_LABELS_ITS_NODES = {**node_pool(), "spec": {"template": {"metadata": {"labels": {STANDARD_KEY: "1"}}}}}

RULE: Rule[Pod] = Rule(
    id="zone-value-invalid",
    target=POD,
    other_targets=(NODE_POOL, STORAGE_CLASS, VOLUME),
    summary='A pod, NodePool, class or volume that asks for a zone such as "1"',
    why=(
        'Azure\'s own tools call a zone "1", but on a node its label is "eastus2-1". A bare number there is the fault '
        "domain of a non-zonal node. So the request matches no node, or one that is in no zone."
    ),
    remedy=ZONE_FORM,
    modes=(Mode.WARN,),
    in_admission=False,
    inspect=inspect,
    examples=(
        Example("A pod that selects a bare number", pod(nodeSelector={STANDARD_KEY: "1"}), _asks_for("1")),
        Example(
            "A NodePool with bare numbers",
            node_pool("1", "2", "3"),
            'it asks for the zones "1", "2" and "3", which are not zone names on AKS',
        ),
        Example("A class with a region", storage_class(allowedTopologies=[topology("eastus2")]), _asks_for("eastus2")),
        Example("A zone in capitals", pod(nodeSelector={STANDARD_KEY: "EastUS2-1"}), _asks_for("EastUS2-1")),
        Example("An Azure disk with another cloud's zone", volume([term("us-east-1a")]), _asks_for("us-east-1a")),
        Example(
            "Another cloud's zone, beside an AKS node",
            pod(nodeSelector={STANDARD_KEY: "us-east-1a"}),
            _asks_for("us-east-1a"),
            beside=(AKS_NODE,),
        ),
        Example("A NodePool that labels its nodes with a bare number", _LABELS_ITS_NODES, _asks_for("1")),
        Example(
            "A pod that lists the zones of two clouds",
            pod(affinity=required(term("us-east-1a", "eastus2-1", key=STANDARD_KEY))),
            beside=(AKS_NODE,),
        ),
        Example("Real zones", node_pool("eastus2-1", "eastus2-2")),
        Example("A pod that excludes bare numbers", pod(affinity=required(_EXCLUDES))),
        Example(
            'A pod that asks for non-zonal nodes, "0" among them',
            pod(affinity=required(term(*NON_ZONAL_VALUES, key=STANDARD_KEY))),
        ),
        Example("A non-zonal volume", volume([term("")], "Premium_LRS")),
        Example("A placeholder", volume([term("${REGION}-1")])),
        Example("A pod that is meant for another cloud", pod(nodeSelector={STANDARD_KEY: "us-east-1a"})),
    ),
)
