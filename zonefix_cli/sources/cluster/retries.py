"""When a read is tried again, and for how long."""

import time

import urllib3

# For one request, with all its tries. With start-up, a stalled server is given up within a minute.
PATIENCE_SECONDS = 44.0
# A server that is failing, rather than busy, gets about eight seconds.
_MAX_FAILURES = 5
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 4.0
_SHORTEST_TRY_SECONDS = 1.0


def is_transient(status: int) -> bool:
    """Whether the server failed or was busy, so that asking again may get another answer."""
    return status >= 500 or status == 429


def retry_after(header: str | None) -> float | None:
    """The seconds that a Retry-After header asks for, as a number or as a date."""
    try:
        return urllib3.Retry().parse_retry_after(header) if header else None
    except (urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return None


class Retries:
    """The tries of one read. urllib3's own count tries but not time, so they can't promise a minute."""

    def __init__(self) -> None:
        self._deadline = time.monotonic() + PATIENCE_SECONDS
        self._pause = _FIRST_PAUSE_SECONDS
        self._failures = 0

    @property
    def remaining(self) -> float:
        return max(self._deadline - time.monotonic(), _SHORTEST_TRY_SECONDS)

    @property
    def silence(self) -> float:
        """How long to wait for a byte. A connection that died unnoticed leaves time to try a new one."""
        return PATIENCE_SECONDS / 2

    def wait(self, status: int | None = None, asked: float | None = None) -> bool:
        """Pause after a reply of this status, or after none. False, at once, if it is time to give up."""
        if status != 429:
            self._failures += 1
        pause = max(self._pause, asked or 0)
        if self._failures > _MAX_FAILURES or pause + _SHORTEST_TRY_SECONDS > self._deadline - time.monotonic():
            return False
        time.sleep(pause)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        return True
