"""Sentences and commands for people to read and paste."""

import re
import shlex
from collections.abc import Iterable
from typing import NamedTuple

from zonefix_cluster.disks import disk_id
from zonefix_cluster.geography import in_order, shown
from zonefix_core.documents import Json

_MOST_NAMED = 4
_RESOURCE_GROUP = re.compile(r"/subscriptions/([^/]+)/resourcegroups/([^/]+)/", re.IGNORECASE)


def listed(names: Iterable[str], last: str = "and") -> str:
    parts = list(names)
    if len(parts) > _MOST_NAMED + 1:
        parts[_MOST_NAMED:] = [f"{len(parts) - _MOST_NAMED:,} more"]
    return f"{', '.join(parts[:-1])} {last} {parts[-1]}" if len(parts) > 1 else "".join(parts)


def zones_listed(zones: Iterable[str], last: str = "and") -> str:
    return listed(map(shown, in_order(zones)), last) or "no zone that can exist"


def located(zones: Iterable[str], non_zonal: str = "on non-zonal nodes") -> str:
    """Such as "in eastus2-1 or eastus2-2", or "on non-zonal nodes"."""
    every = set(zones)
    parts = [f"in {zones_listed(every - {''}, 'or')}"] * (every != {""}) + [non_zonal] * ("" in every)
    return " or ".join(parts)


class Shell(NamedTuple):
    """Writes commands that reach the same cluster and files as the one that the user ran."""

    cluster_flags: tuple[str, ...] = ()
    input_flags: tuple[str, ...] = ()
    disk_files: tuple[str, ...] = ()

    def kubectl(self, *words: str, namespace: str = "") -> str:
        return shlex.join(["kubectl", *self.cluster_flags, *(("-n", namespace) if namespace else ()), *words])

    def zonefix(self, *words: str) -> str:
        disks = [word for file in self.disk_files for word in ("--disks", file)]
        return shlex.join(["zonefix", *words, *self.cluster_flags, *self.input_flags, *disks])

    def repair(self, *volumes: Json, on_evidence: bool = False) -> tuple[str, ...]:
        """The plan for some volumes. Adding or widening affinity needs Azure's record of their disks."""
        names = [volume["metadata"]["name"] for volume in volumes]
        if self.disk_files or not on_evidence:
            return (self.zonefix("repair", *names),)
        found = _RESOURCE_GROUP.match(disk_id(volumes[0]))
        scope = ["--subscription", found[1], "--resource-group", found[2]] if found else []
        fetch = f"{shlex.join(['az', 'disk', 'list', *scope, '-o', 'json'])} > disks.json"
        return fetch, self._replace(disk_files=("disks.json",)).zonefix("repair", *names)


class Step(NamedTuple):
    advice: str
    commands: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.advice}: {' && '.join(self.commands)}" if self.commands else self.advice
