from zonefix_core import labels
from zonefix_core.azure_disk import DRIVER
from zonefix_core.documents import dig
from zonefix_core.edits import Edit
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import pod, required, term, zone_spread
from zonefix_core.selectors import (
    HOSTNAME_KEY,
    POD_TERMS,
    expressions,
    fields,
    is_empty,
    keys_of,
    pod_terms,
    with_requirement,
)
from zonefix_core.views import POD, Pod, Requirement
from zonefix_core.zones import NON_ZONAL_VALUES, STANDARD_KEY, ZONE_KEYS

_PLACEMENT_KEYS = {*ZONE_KEYS, "karpenter.azure.com/placement-scope"}
_POOL_KEYS = {"karpenter.sh/nodepool", "agentpool", "kubernetes.azure.com/agentpool"}
_PHANTOM = "a hard zone spread counts non-zonal nodes as a zone, which can leave replicas Pending"


def check(new: Pod, old: Pod | None) -> Finding | None:
    hard = {
        index: spread
        for index, spread in enumerate(dig(new, "spec", "topologySpreadConstraints") or ())
        if spread.get("topologyKey") == STANDARD_KEY and spread.get("whenUnsatisfiable") == "DoNotSchedule"
    }
    if not hard or any(spread.get("nodeAffinityPolicy") == "Ignore" for spread in hard.values()):
        return None
    terms = pod_terms(new)
    keys = keys_of(terms).union(dig(new, "spec", "nodeSelector") or ())
    if keys & _PLACEMENT_KEYS or _is_pinned(new) or (terms and all(map(is_empty, terms))):
        return None

    path = ("spec", "topologySpreadConstraints", min(hard))
    # A review shows neither the disks nor the pools, and the fix would strand a pod whose own are non-zonal.
    unseen = "disks are zonal or ZRS" if _has_disks(new) else "pool has zones" if keys & _POOL_KEYS else ""
    if unseen and dig(new, "metadata", "labels", labels.ZONAL) != "true":
        remedy = f"if its {unseen}, label the pod {labels.ZONAL}=true so that zonefix may keep it to real zones"
        return Finding(path, _PHANTOM, remedy=remedy, refusable=False)
    zonal_only: Requirement = {"key": STANDARD_KEY, "operator": "NotIn", "values": list(NON_ZONAL_VALUES)}
    return Finding(path, _PHANTOM, (Edit(POD_TERMS, with_requirement(terms, "matchExpressions", zonal_only)),))


def _is_pinned(new: Pod) -> bool:
    terms = pod_terms(new)
    return bool(
        dig(new, "spec", "nodeName")
        or HOSTNAME_KEY in (dig(new, "spec", "nodeSelector") or ())
        or any(each.get("operator") == "In" for one in terms for each in fields(one))
        or any(
            each.get("key") == HOSTNAME_KEY and each.get("operator") == "In"
            for one in terms
            for each in expressions(one)
        )
        # Its controller pins each pod, which a template doesn't show yet.
        or any(owner.get("kind") == "DaemonSet" for owner in dig(new, "metadata", "ownerReferences") or ())
    )


def _has_disks(new: Pod) -> bool:
    return any(
        volume.get("persistentVolumeClaim") is not None
        or volume.get("azureDisk") is not None
        or dig(volume, "csi", "driver") == DRIVER
        for volume in dig(new, "spec", "volumes") or ()
    )


_SPREAD = [zone_spread()]
_CLAIM = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]

RULE = Rule(
    id="pod-spread-nonzonal",
    target=POD,
    summary="A hard zone spread that would count non-zonal nodes as a zone",
    why=(
        'A non-zonal node has a zone label all the same, such as "0", and Karpenter offers non-zonal machine sizes '
        "under that label too. A spread counts it as one more zone. If it can't be filled, say because its only node "
        "is tainted, the spread stops at one replica a zone. If it can, replicas land outside every zone."
    ),
    remedy=f'require {STANDARD_KEY} NotIn ["", "0", "1", "2", "3", "4"] (zonefix check --print-fixed)',
    fixed="kept this pod to real zones; add the same to its template (zonefix check --print-fixed)",
    modes=(Mode.WARN, Mode.FIX, Mode.DENY),
    prefilter=(
        "has(object.spec.topologySpreadConstraints) && object.spec.topologySpreadConstraints.exists(spread,"
        f" spread.topologyKey == '{STANDARD_KEY}' && spread.whenUnsatisfiable == 'DoNotSchedule')"
    ),
    check=check,
    details=(
        "The fix adds the requirement to every non-empty required term, or as the only term. The pod then can't run "
        "on a non-zonal node, so don't turn the fix on in a cluster that has no zones. And a pod's spec is "
        "immutable, so applying the original manifest of a rewritten bare Pod again can be refused.\n\n"
        "A review can't show whether a pod's disks or pool are non-zonal. So a pod that has a claim (generic "
        "ephemeral volumes aside) or an inline Azure disk, or that selects `karpenter.sh/nodepool`, `agentpool` or "
        "`kubernetes.azure.com/agentpool`, only gets a warning, in `fix` and `deny` mode alike, until it is labelled "
        "`zonefix/zonal=true`. `zonefix scan` says which workloads can take that label."
    ),
    examples=(
        Example("A hard zone spread", pod(topologySpreadConstraints=_SPREAD), _PHANTOM),
        Example(
            "A pod with required terms of its own",
            pod(
                topologySpreadConstraints=_SPREAD,
                affinity=required(term("arm64", key="kubernetes.io/arch"), {}, term("spot", key="capacity")),
            ),
            _PHANTOM,
        ),
        Example("A pod with a claim", pod(topologySpreadConstraints=_SPREAD, volumes=_CLAIM), _PHANTOM),
        Example(
            "A pod that selects a pool",
            pod(topologySpreadConstraints=_SPREAD, nodeSelector={"agentpool": "apps"}),
            _PHANTOM,
        ),
        Example(
            "A pod with a claim and `zonefix/zonal=true`",
            pod({"labels": {labels.ZONAL: "true"}}, topologySpreadConstraints=_SPREAD, volumes=_CLAIM),
            _PHANTOM,
        ),
        Example("A `ScheduleAnyway` spread", pod(topologySpreadConstraints=[zone_spread("ScheduleAnyway")])),
        Example(
            "A spread with `nodeAffinityPolicy: Ignore`",
            pod(topologySpreadConstraints=[zone_spread(nodeAffinityPolicy="Ignore")]),
        ),
        Example(
            "A pod whose selector or required terms name a zone key",
            pod(topologySpreadConstraints=_SPREAD, affinity=required(term("eastus2-1", "eastus2-2"))),
        ),
        Example(
            "A pod that names `karpenter.azure.com/placement-scope`",
            pod(
                topologySpreadConstraints=_SPREAD,
                nodeSelector={"karpenter.azure.com/placement-scope": "zonal"},
            ),
        ),
        Example(
            "A pod pinned to a node by name, field or hostname",
            pod(topologySpreadConstraints=_SPREAD, nodeSelector={HOSTNAME_KEY: "aks-apps-0"}),
        ),
    ),
)
