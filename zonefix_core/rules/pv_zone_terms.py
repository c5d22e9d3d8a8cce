from zonefix_core import labels
from zonefix_core.azure_disk import VOLUME_CEL, is_disk_volume
from zonefix_core.edits import Edit
from zonefix_core.merge import NODE_SELECTOR, merge_zone_terms
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import split_terms, term, volume
from zonefix_core.selectors import VOLUME_TERMS, only_renames_beta_keys, volume_terms
from zonefix_core.views import VOLUME, Volume
from zonefix_core.zones import BETA_KEY, STANDARD_KEY, ZONE_KEYS

_ID = "pv-zone-terms"


def check(new: Volume, old: Volume | None) -> Finding | None:
    terms = volume_terms(new)
    if not is_disk_volume(new):
        return None
    # A stored affinity is immutable, so merging it during an unrelated update would get that update refused.
    if old is not None and only_renames_beta_keys(volume_terms(old), terms):
        return None
    if (merge := merge_zone_terms(terms, NODE_SELECTOR)) is None:
        return None
    return Finding(VOLUME_TERMS, merge.problem, (Edit(VOLUME_TERMS, merge.terms),))


_TERMS = "object.spec.nodeAffinity.required.nodeSelectorTerms"
# Of two terms, both must name a zone. This keeps a volume that the admission policy has merged from the webhook.
_SECOND_TERM_MAY_NAME_A_ZONE = (
    f"has({_TERMS}[1].matchExpressions) && {_TERMS}[1].matchExpressions.exists(e, has(e.values) && e.values != [''])"
)
_PREFILTER = (
    "has(object.spec.nodeAffinity) && has(object.spec.nodeAffinity.required)"
    " && (oldObject == null || !has(oldObject.spec.nodeAffinity)"
    " || oldObject.spec.nodeAffinity != object.spec.nodeAffinity)"
    f" && (size({_TERMS}) > 2 || size({_TERMS}) == 2 && {_SECOND_TERM_MAY_NAME_A_ZONE})"
    f" && {VOLUME_CEL}"
)

# The same merge in CEL, for the admission policy. The prefilter may let too much through, but this must store exactly
# what the webhook would, or change nothing. So it takes only what the driver writes: one term for each of the zones
# 1 to 3, or 1 to 4, of a region, and then one for "".

# On UPDATE, a different number of terms can't be the stored affinity, nor that with its beta keys renamed. The skip
# label is tested here too, because an object selector passes an update if either the old or the new object matches.
POLICY_CONDITION = f"""\
size(object.spec.?nodeAffinity.required.nodeSelectorTerms.orValue([])) in [4, 5]
&& (oldObject == null
  || size(oldObject.spec.?nodeAffinity.required.nodeSelectorTerms.orValue([])) != size({_TERMS})
    && object.metadata.?labels['{labels.SKIP}'].orValue('') != 'true')
&& {VOLUME_CEL}"""

# Guesses from the first term, which the patch then compares with all of them. Nothing here checks that a zone is a
# valid label value, since every API server that has policies refuses a volume with one that isn't.
_REGION = f"{_TERMS}[0].?matchExpressions[0].values[0].orValue('').split('-')[0]"
POLICY_VARIABLES = {
    "key": f"{_TERMS}[0].?matchExpressions[0].key.orValue('')",
    "zones": f"(size({_TERMS}) == 5 ? ['-1', '-2', '-3', '-4'] : ['-1', '-2', '-3'])\n  .map(n, {_REGION} + n)",
}


def _cel_term(values: str) -> str:
    """The values of a CEL map must be of one type, hence dyn()."""
    return f"{{'matchExpressions': [{{'key': dyn(variables.key), 'operator': dyn('In'), 'values': dyn({values})}}]}}"


_ANNOTATIONS = "object.metadata.annotations"
_ANNOTATION_BYTES = f"{_ANNOTATIONS}.map(name, size(bytes(name + {_ANNOTATIONS}[name]))).sum()"
_ROOM_FOR_OTHER_ANNOTATIONS = 256 * 1024 - len(labels.FIXED + _ID)  # The API server refuses an object with more.

POLICY_PATCH = f"""\
variables.key in {list(ZONE_KEYS)}
&& {_TERMS} == (variables.zones + ['']).map(zone,
  {_cel_term("[zone]")})
&& object.metadata.?annotations['{labels.FIXED}'].orValue('{_ID}') == '{_ID}'
? [JSONPatch{{op: 'replace', path: '/{"/".join(map(str, VOLUME_TERMS))}', value: [
    {_cel_term("variables.zones")},
    {_cel_term("['']")}]}}]
  + (oldObject != null ? []
    : !has({_ANNOTATIONS})
      ? [JSONPatch{{op: 'add', path: '/metadata/annotations', value: {{'{labels.FIXED}': '{_ID}'}}}}]
    : {_ANNOTATION_BYTES} <= {_ROOM_FOR_OTHER_ANNOTATIONS}
      ? [JSONPatch{{op: 'add', path: '/metadata/annotations/{labels.FIXED.replace("/", "~1")}', value: '{_ID}'}}]
    : [])
: []"""

_SPLIT = '4 zones in separate terms; Karpenter will always launch in the first, "eastus2-1"'
_TWO = '2 zones in separate terms; Karpenter will always launch in the first, "eastus2-1"'

RULE = Rule(
    id=_ID,
    target=VOLUME,
    summary="An Azure disk volume whose zones are split over several terms",
    why=(
        "The Azure Disk driver gives a ZRS volume one term for each zone. Older Karpenter reads only the first, "
        "and leaves a pod that needs another zone Pending. Current Karpenter takes the first that works, and so "
        "puts every such pod in zone 1. One term that lists all the zones selects the same nodes and cures both."
    ),
    remedy="merge them into one term (zonefix check --print-fixed; for a stored volume, zonefix repair first)",
    fixed="merged them into one term; if this volume has a manifest, commit the merged form",
    modes=(Mode.FIX, Mode.WARN),
    operations=("CREATE", "UPDATE"),
    prefilter=_PREFILTER,
    check=check,
    details=(
        "It covers the `disk.csi.azure.com` driver and in-tree `azureDisk` volumes, whatever their SKU. Terms that "
        "differ only in the values of their one `In` expression on a zone key are replaced, where the first stood, "
        "by a term with the real zones and then, if there were any, a term with the non-zonal values. Both are "
        "sorted. A term with an invalid value, or with two `In` expressions on that key, stays as it is. This merged "
        "form is the same in every release.\n\n"
        "On UPDATE it acts only if the request changes the affinity by more than renaming beta keys. Volumes from "
        "before the webhook therefore stay editable, and the split manifest of a merged volume can be applied again "
        "for as long as the webhook is patching.\n\n"
        "The [admission policy](policy.md) makes the same merge inside the API server, for volumes as the driver "
        "writes them."
    ),
    examples=(
        Example("A ZRS volume as the driver writes it", volume(split_terms()), _SPLIT),
        Example(
            "The split manifest of a merged volume, applied again",
            volume(split_terms()),
            _SPLIT,
            old=volume([term("eastus2-1", "eastus2-2", "eastus2-3", "eastus2-4"), term("")]),
        ),
        Example("Two zones in a term each", volume([term("eastus2-1"), term("eastus2-2")]), _TWO),
        Example("An LRS volume", volume([term("eastus2-2")], "Premium_LRS")),
        Example("One real zone beside a non-zonal term", volume([term("eastus2-2"), term("")])),
        Example("Another driver's volume", volume(split_terms(), driver="file.csi.azure.com")),
        Example(
            "An update that leaves the affinity as it is",
            volume(split_terms(), labels={"team": "data"}),
            old=volume(split_terms()),
        ),
        Example(
            "An update that only renames beta keys",
            volume(split_terms(STANDARD_KEY)),
            old=volume(split_terms(BETA_KEY)),
        ),
    ),
)
