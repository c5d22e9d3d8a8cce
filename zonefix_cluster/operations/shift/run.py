"""What one run of `shift` or `rebalance` remembers between its looks. Nothing of it is stored."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from zonefix_cluster.operations.requests import ApiRequest
from zonefix_cluster.operations.steps import Refusal, Wait, WriteAll
from zonefix_cluster.snapshot.objects import Reference
from zonefix_cluster.wording import listed

_RETRY_SECONDS = 5

Writes = list[tuple[ApiRequest, str]]


@dataclass(frozen=True)
class Run:
    timeout: float  # How long to wait while nothing gets any further.
    first_pods: frozenset[str] | None = None  # The uids at the first look. No other pod is ever evicted.
    first_sizes: Mapping[Reference, int] = field(default_factory=dict)  # For controllers that don't give a number.
    refusals: Mapping[str, tuple[Refusal, float]] = field(default_factory=dict)  # By path, with the time.
    is_late: bool = False

    def due(self, writes: Iterable[tuple[ApiRequest, str]], now: float) -> Writes:
        """The writes that haven't been refused, and those that are worth another try by now."""
        return [each for each in writes if self.standing_refusal(each[0], now) is None]

    def standing_refusal(self, request: ApiRequest, now: float) -> Refusal | None:
        """A request's refusal, unless the request is worth another try by now."""
        refusal, when = self.refusals.get(request.path, (None, 0))
        return None if refusal and refusal.may_pass and now - when >= _RETRY_SECONDS else refusal

    def refused_among(self, writes: Iterable[tuple[ApiRequest, str]]) -> dict[str, Refusal]:
        """The refusals of some writes, by path."""
        return {request.path: refusal for request, _ in writes if (refusal := self.refusal_of(request))}

    def refusal_of(self, request: ApiRequest) -> Refusal | None:
        return self.refusals[request.path][0] if request.path in self.refusals else None

    def sending(self, writes: Writes, now: float) -> WriteAll[Self]:
        sent = {request.path for request, _ in writes}
        kept = {path: each for path, each in self.refusals.items() if path not in sent}
        return WriteAll(writes, lambda new: replace(self, refusals=kept | {path: (new[path], now) for path in new}))

    def waiting(self, reasons: Mapping[str, str]) -> Wait[Self]:
        """A wait for some things, by name. Its clock starts again whenever one of them has ended."""
        name, reason = next(iter(reasons.items()))
        progress = reason if len(reasons) == 1 else f"{name}: {reason}"
        return Wait(listed(reasons), self.timeout, progress, if_late=replace(self, is_late=True))
