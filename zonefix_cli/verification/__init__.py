"""Proving that the installed policy and webhook work. Both fail open, so nothing else would show that they don't.

Each is proven apart, by a dry run that the other can't answer. The policy must merge a probe, which the webhook never
patches. The webhook must send warnings, which a policy can't, and merge a volume that the policy leaves alone.
"""

from typing import NamedTuple


class Check(NamedTuple):
    name: str
    status: str  # ok, failed, skipped, or unknown if the cluster wouldn't let us try.
    cause: str = ""
    message: str = ""
    milliseconds: float | None = None
