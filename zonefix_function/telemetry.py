"""What the handlers report, and the silent default for when there is nowhere to send it."""

from collections.abc import Mapping

DECISION_EVENT = "zonefix.decision"


class Telemetry:
    def decision(self, fields: Mapping[str, str | bool]) -> None:
        """A rule fired."""

    def review(self, endpoint: str, status: int, seconds: float, server_dry_run: bool) -> None:
        """A request was answered."""

    def fault(self, type_name: str, stack: str) -> None:
        """Our own code raised."""

    def close(self) -> None:
        """Send what is still queued."""


def start(connection_string: str) -> Telemetry:
    return Telemetry()
