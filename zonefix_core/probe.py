"""How `zonefix verify` asks a webhook about itself through the API server.

A dry run of an object with the probe label gets warnings that give DRY_RUN and each rule's mode.
A warning is the only thing that a webhook can send back without changing or refusing the object.
The webhook never patches a probe, so one that comes back merged proves the admission policy.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from zonefix_core import labels
from zonefix_core.documents import Json, dig
from zonefix_core.policy import Endpoint, Policy

CEL = f"request.dryRun && has(object.metadata.labels) && '{labels.PROBE}' in object.metadata.labels"

_REACHED = re.compile(r"zonefix verify: /(\w+) reached; DRY_RUN is (on|off)")
_MODE = re.compile(r"zonefix ([a-z0-9-]+): mode is (\w+)")


class Answer(NamedTuple):
    dry_run: bool
    modes: dict[str, str]


def is_probe(obj: Json) -> bool:
    return dig(obj, "metadata", "labels", labels.PROBE) is not None


def answer(endpoint: Endpoint, policy: Policy) -> list[str]:
    return [
        f"zonefix verify: /{endpoint} reached; DRY_RUN is {'on' if policy.dry_run else 'off'}",
        *(f"zonefix {rule}: mode is {mode}" for rule, mode in policy.admission_modes.items()),
    ]


def read_answer(endpoint: Endpoint, warnings: Iterable[str]) -> Answer | None:
    """What that endpoint said, or None if it was not reached."""
    dry_run, modes = None, {}
    for warning in warnings:
        if (reached := _REACHED.fullmatch(warning)) and reached[1] == endpoint:
            dry_run = reached[2] == "on"
        elif mode := _MODE.fullmatch(warning):
            modes[mode[1]] = mode[2]
    return None if dry_run is None else Answer(dry_run, modes)
