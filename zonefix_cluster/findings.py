"""The types of every answer. A command stays a list of arguments until it is printed, so no name can become one."""

import json
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from zonefix_cluster.scheduling.changes import Change
from zonefix_cluster.snapshot.deploy_tools import ObjectOwner
from zonefix_cluster.snapshot.objects import Reference
from zonefix_core.documents import Json


class Variable(str):
    """An argument that the input doesn't hold. It is printed as a shell variable, for the reader to set."""


class Command(NamedTuple):
    """A command to print. The printer adds the flags that reach the same cluster and files as the current run."""

    program: str
    arguments: tuple[str, ...]
    saves_to: str = ""  # A file for its output.
    reads_inputs: bool = True  # False for a command of ours that must go to the cluster itself, and not to --from.
    outdated: frozenset[str] = frozenset()  # Of --disks and --aks, those whose files an earlier step will outdate.


def kubectl(*arguments: str, namespace: str = "") -> Command:
    return Command("kubectl", ("-n", namespace, *arguments) if namespace else arguments)


def zonefix(*arguments: str) -> Command:
    return Command("zonefix", arguments)


def az(*arguments: str) -> Command:
    return Command("az", arguments)


def compact(patch: object) -> str:
    """JSON with no spaces, to pass as one argument."""
    return json.dumps(patch, separators=(",", ":"))


@dataclass(frozen=True)
class Step:
    advice: str  # A clause in lower case, with no command in it.
    commands: tuple[Command, ...] = ()
    changes: tuple[Change, ...] | None = None  # What following it does to a state. None if that can't be modelled.
    title: str = ""  # The change alone, as a short imperative, where the advice says more.
    owner: ObjectOwner | None = None  # The deploy tool or operator's resource in whose source the change is made.
    manifest: Json | None = None  # The fields to set there, as a part of the object.
    temporary: tuple[Command, ...] = ()  # They make the change at once, until the owner changes it back.
    restarts: bool = False  # Whether it restarts running pods.


@dataclass(frozen=True)
class Remedy:
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, advice: str, *commands: Command, changes: tuple[Change, ...] | None = None) -> "Remedy":
        return cls((Step(advice, commands, changes),))

    @property
    def commands(self) -> list[Command]:
        return [command for step in self.steps for command in step.commands]


class ScanFinding(NamedTuple):
    rule: str
    severity: str  # "error", "warning" or "info".
    kind: str
    namespace: str
    name: str
    message: str
    remedy: Remedy
    variant: Hashable = None  # The same for findings of a rule that differ only in their subject, or else None.

    @property
    def subject(self) -> Reference:
        return Reference(self.kind, self.namespace, self.name)
