"""What an item of the checklist is, and what it can answer."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.wording import listed

ADD_AKS = "add --aks with the output of az aks show, or --azure"


class Status(StrEnum):
    """From the worst down."""

    FAIL = "fail"
    UNKNOWN = "unknown"
    PASS = "pass"


class Answer(NamedTuple):
    status: Status
    reason: str


class Item(NamedTuple):
    id: str
    title: str
    judge: Callable[[Cluster], Answer]
    is_about_azure: bool = True


def passed(reason: str) -> Answer:
    return Answer(Status.PASS, reason)


def failed(reason: str) -> Answer:
    return Answer(Status.FAIL, reason)


def unknown(reason: str) -> Answer:
    return Answer(Status.UNKNOWN, reason)


def naming(what: str, names: Sequence[str]) -> str:
    """Such as "with one replica: shop/web and shop/db". It needs no verb to agree with their number."""
    return f"{what}: {listed(names)}"
