from zonefix_core.azure_disk import IN_TREE_PROVISIONER
from zonefix_core.cloud import how_to_write_zones, is_for_azure
from zonefix_core.documents import dig, quote
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import AKS_NODE, node_pool, pod, required, term, volume, zone_spread
from zonefix_core.subject import Subject
from zonefix_core.topology import SPREADS, LabelUse, label_uses, steps_for_storage
from zonefix_core.views import NODE_POOL, POD, STORAGE_CLASS, VOLUME, Pod
from zonefix_core.zones import (
    BETA_KEY,
    DISK_KEY,
    OTHER_CLOUDS_KEYS,
    REAL_ZONES_ONLY,
    STANDARD_KEY,
    is_azure_zone,
    is_misspelt_zone,
    resembles_zone_key,
)


def inspect(subject: Subject) -> Finding | None:
    uses = label_uses(subject)
    # Charts list the old key beside the new one to suit any cluster, and the new one then does the job.
    working = [use for use in uses if use.key in (STANDARD_KEY, DISK_KEY)]
    covered = {use.choices for use in working if use.choices}
    if any(use.path[:-1] == SPREADS for use in working):
        covered.add(SPREADS)  # A hard spread does a soft one's job too.
    unknown = [use for use in uses if use.choices not in covered and _is_unknown(use, subject)]
    if not unknown:
        return None
    first = unknown[0]
    if first.key == BETA_KEY:
        message = f"current AKS nodes no longer have the label {quote(first.key)}"
    else:
        message = f"AKS gives no node the label {quote(first.key)}"
    return Finding(first.path, message, remedy=_whole_cure(subject, unknown))


def _is_unknown(use: LabelUse, subject: Subject) -> bool:
    is_foreign = use.key in OTHER_CLOUDS_KEYS and is_for_azure(subject)
    if not (is_foreign or resembles_zone_key(use.key)) or use.operator == "DoesNotExist":
        return False
    if subject.lookup.node_label_values(use.key):
        return False
    if use.key == BETA_KEY:
        # Karpenter translates it in a NodePool, and Kubernetes in an in-tree class.
        return subject.target is not NODE_POOL and subject.view.get("provisioner") != IN_TREE_PROVISIONER
    if use.values and not is_foreign and "kubernetes" not in use.key:
        return any(is_azure_zone(value) or is_misspelt_zone(value) for value in use.values)  # Unlike `zone: dmz`.
    return True


def _whole_cure(subject: Subject, unknown: list[LabelUse]) -> str:
    """With the key put right, other rules see more. Say now what they would say then."""
    steps = [RULE.remedy]
    if any(not is_azure_zone(value) for use in unknown for value in use.values if value):
        steps.append(how_to_write_zones(subject))
    steps += steps_for_storage(subject, unknown)
    spreads = [dig(subject.view, *use.path) for use in unknown if use.path[:-1] == SPREADS]
    if any(spread.get("whenUnsatisfiable") == "DoNotSchedule" for spread in spreads):
        steps.append(f"{REAL_ZONES_ONLY}, so that the spread counts only real zones")
    return ", and ".join(steps)


_OLD = f'current AKS nodes no longer have the label "{BETA_KEY}"'
_FOR_GKE = pod(topologySpreadConstraints=[zone_spread(topologyKey="topology.gke.io/zone")])

RULE: Rule[Pod] = Rule(
    id="zone-key-unknown",
    target=POD,
    other_targets=(NODE_POOL, STORAGE_CLASS, VOLUME),
    summary="A beta zone key, or a look-alike such as `zone`",
    why=(
        "No node has the label. A selector or a hard spread on it leaves the pod Pending, and a preference or an "
        "anti-affinity on it does nothing at all."
    ),
    remedy=f"use the key {STANDARD_KEY}",
    modes=(Mode.WARN,),
    in_admission=False,
    inspect=inspect,
    details="A key is known if a Node in the input has it, or a NodePool sets it.",
    examples=(
        Example(
            "A spread over `zone`",
            pod(topologySpreadConstraints=[zone_spread(topologyKey="zone")]),
            'AKS gives no node the label "zone"',
        ),
        Example("A pod that selects by the beta key", pod(nodeSelector={BETA_KEY: "eastus2-1"}), _OLD),
        Example("A volume from before the CSI driver", volume([term("eastus2-1", key=BETA_KEY)]), _OLD),
        Example(
            "A misspelt prefix",
            node_pool("eastus2-1", key="topology.k8s.io/zone"),
            'AKS gives no node the label "topology.k8s.io/zone"',
        ),
        Example(
            "Another cloud's key, beside an AKS node",
            _FOR_GKE,
            'AKS gives no node the label "topology.gke.io/zone"',
            beside=(AKS_NODE,),
        ),
        Example("Another cloud's zone key, where nothing shows the cloud", _FOR_GKE),
        Example(
            "The beta key as an alternative to the standard one",
            pod(affinity=required(term("eastus2-1", key=BETA_KEY), term("eastus2-1", key=STANDARD_KEY))),
        ),
        Example("The beta key in a NodePool, which Karpenter translates", node_pool("eastus2-1", key=BETA_KEY)),
        Example("A `zone` label whose value is no zone", pod(nodeSelector={"zone": "dmz"})),
        Example(
            "A key in a domain of your own",
            pod(topologySpreadConstraints=[zone_spread(topologyKey="example.com/zone")]),
        ),
    ),
)
