from zonefix_core.documents import dig
from zonefix_core.rule import Example, Finding, Mode, Rule
from zonefix_core.samples import deployment, pod, zone_spread
from zonefix_core.subject import Subject
from zonefix_core.topology import SPREADS
from zonefix_core.views import POD
from zonefix_core.zones import DISK_KEY, REAL_ZONES_ONLY, STANDARD_KEY, resembles_zone_key

_WEAK = 'the zone spread is only "ScheduleAnyway", so every replica may end up in one zone'
_SOFT = [zone_spread("ScheduleAnyway")]
_SCALER = {"kind": "HorizontalPodAutoscaler", "spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}}}


def inspect(subject: Subject) -> Finding | None:
    spreads = dig(subject.view, *SPREADS) or ()
    keys = [spread.get("topologyKey") or "" for spread in spreads]
    # The first is the one to make hard, so keys that nodes really have come first.
    zonal = [index for index, key in enumerate(keys) if key in (STANDARD_KEY, DISK_KEY)]
    zonal += [index for index, key in enumerate(keys) if resembles_zone_key(key)]
    if subject.is_single or {spreads[index].get("whenUnsatisfiable") for index in zonal} != {"ScheduleAnyway"}:
        return None
    return Finding((*SPREADS, zonal[0], "whenUnsatisfiable"), _WEAK)


RULE = Rule(
    id="pod-spread-weak",
    target=POD,
    summary="A zone spread that is only ScheduleAnyway",
    why=(
        "A soft spread is one preference among many. The scheduler fills the nodes that exist, and Karpenter launches "
        "nothing for a pod that fits somewhere. In return, a soft spread never keeps a pod from restarting while a "
        "zone is down."
    ),
    remedy=(
        "if the replicas must be in different zones, use DoNotSchedule with nodeTaintsPolicy: Honor, "
        f"and {REAL_ZONES_ONLY}"
    ),
    severity="info",
    modes=(Mode.WARN,),
    in_admission=False,
    applies_to_patches=False,
    inspect=inspect,
    examples=(
        Example("A soft spread", deployment(3, topologySpreadConstraints=_SOFT), _WEAK),
        Example(
            "One replica with an autoscaler", deployment(1, topologySpreadConstraints=_SOFT), _WEAK, beside=(_SCALER,)
        ),
        Example("One replica that nothing scales", deployment(1, topologySpreadConstraints=_SOFT)),
        Example(
            "A soft spread beside a hard one",
            pod(topologySpreadConstraints=[zone_spread("ScheduleAnyway"), zone_spread(maxSkew=2)]),
        ),
        Example("A pod with no zone spread", pod()),
    ),
)
