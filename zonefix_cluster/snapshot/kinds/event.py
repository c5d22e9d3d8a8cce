"""Events, of the few reasons that zonefix knows: the message of any other can hold anything."""

from datetime import datetime
from enum import StrEnum

from typing_extensions import TypedDict

from zonefix_cluster.snapshot.kind import Kind
from zonefix_cluster.snapshot.objects import Object, time_of
from zonefix_cluster.snapshot.validation import Time
from zonefix_core.documents import Json, clip

_LONGEST_MESSAGE = 2048


class EventReason(StrEnum):
    FAILED_ATTACH = "FailedAttachVolume"
    PROVISIONING_FAILED = "ProvisioningFailed"
    FAILED_SCHEDULING = "FailedScheduling"  # From kube-scheduler, or from Karpenter.
    # The cluster autoscaler's.
    TRIGGERED_SCALE_UP = "TriggeredScaleUp"
    NOT_TRIGGERED_SCALE_UP = "NotTriggerScaleUp"
    FAILED_TO_SCALE_UP_GROUP = "FailedToScaleUpGroup"
    SCALE_UP_FAILED = "ScaleUpFailed"
    SCALE_UP_TIMED_OUT = "ScaleUpTimedOut"
    # Karpenter's.
    NOMINATED = "Nominated"
    INSUFFICIENT_CAPACITY = "InsufficientCapacityError"
    PROVISIONING_ERROR = "AsyncProvisioningError"
    NO_COMPATIBLE_SIZES = "NoCompatibleInstanceTypes"
    # An AKS upgrade's.
    SURGE = "Surge"
    DRAIN = "Drain"


_REASONS = tuple(each.value for each in EventReason)


class InvolvedObject(TypedDict, total=False):
    kind: str
    namespace: str
    name: str
    uid: str


class EventSource(TypedDict, total=False):
    component: str


class EventSeries(TypedDict, total=False):
    lastObservedTime: Time


class Event(Object, total=False):
    involvedObject: InvolvedObject
    reason: str
    message: str
    source: EventSource
    reportingComponent: str
    eventTime: Time
    lastTimestamp: Time
    series: EventSeries


def last_seen(event: Event) -> datetime:
    given = (event.get("series", {}).get("lastObservedTime"), event.get("lastTimestamp"), event.get("eventTime"))
    return time_of(next(filter(None, given), event["metadata"].get("creationTimestamp")))


def reporter_of(event: Event) -> str:
    return event.get("source", {}).get("component") or event.get("reportingComponent", "")


def _is_known(event: Json) -> bool:
    return event.get("reason") in _REASONS


def _trim(event: Event, _original: Json) -> None:
    event["message"] = clip(event.get("message", ""), _LONGEST_MESSAGE)


KIND = Kind(
    "Event",
    "",
    "events",
    Event,
    "What the attach controller, the provisioner and the autoscalers report",
    namespaced=True,
    optional=True,
    keeps=_is_known,
    trim=_trim,
)
