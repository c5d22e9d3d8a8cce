"""Options that several commands share, so that they agree."""

import os
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Annotated, TypeVar

import typer

from zonefix_cli.errors import CommandError
from zonefix_function.settings import SettingsError

T = TypeVar("T")


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


Output = Annotated[Format, typer.Option("--output", "-o", help="How to print the results.")]
Kubeconfig = Annotated[
    str | None, typer.Option("--kubeconfig", metavar="FILE", help="The kubeconfig to use, as for kubectl.")
]
Context = Annotated[str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig context to use.")]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", metavar="NAME", help="Report only on this namespace.")
]
AllNamespaces = Annotated[
    bool, typer.Option("--all-namespaces", "-A", help="Report on all namespaces, which is the default.")
]
From = Annotated[
    str | None,
    typer.Option("--from", metavar="FILE", help="Read a snapshot or `kubectl get` output, not a cluster. - is stdin."),
]
DiskFiles = Annotated[
    list[str] | None, typer.Option("--disks", metavar="FILE", help="The output of `az disk list`. Can be repeated.")
]
KarpenterVersion = Annotated[
    str | None,
    typer.Option("--karpenter-version", metavar="X", help="The Azure provider's version, if it can't be detected."),
]


def from_environment(read: Callable[[Mapping[str, str]], T]) -> T:
    """Some of the webhook's settings, from this shell."""
    try:
        return read(os.environ)
    except SettingsError as error:
        raise CommandError(str(error)) from None
