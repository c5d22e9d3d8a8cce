"""Objects to pipe into `kubectl apply`."""

from enum import StrEnum
from typing import Annotated

import typer

from zonefix_cli.render.terminal import print_json
from zonefix_cli.sources.files.yaml_writer import to_yaml
from zonefix_core.documents import Json


class ManifestFormat(StrEnum):
    YAML = "yaml"
    JSON = "json"


ManifestOutput = Annotated[ManifestFormat, typer.Option("--output", "-o", help="How to print them.")]


def print_manifests(objects: list[Json], output: ManifestFormat) -> None:
    if output is ManifestFormat.JSON:
        print_json({"apiVersion": "v1", "kind": "List", "items": objects})
    else:
        print(to_yaml(objects), end="")
