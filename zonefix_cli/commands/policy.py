from enum import StrEnum
from typing import Annotated

import typer

from zonefix_cli.render.manifests import ManifestFormat, ManifestOutput, print_manifests
from zonefix_core.admission_policy import policy_and_binding


class ApiVersion(StrEnum):
    V1 = "v1"
    V1BETA1 = "v1beta1"


def run(
    api_version: Annotated[
        ApiVersion,
        typer.Option(help="v1 from Kubernetes 1.36. v1beta1 for 1.34 and 1.35, if their feature gate is on."),
    ] = ApiVersion.V1,
    output: ManifestOutput = ManifestFormat.YAML,
) -> None:
    """Print the admission policy and its binding, to pipe into `kubectl apply -f -`.

    With them the API server itself merges the zone terms of each new ZRS volume, so none is missed while the webhook
    is down. They hold no secret, and can be committed. DRY_RUN and ZONEFIX_RULES have no effect on them.

    \b
    Example:
      zonefix policy | kubectl apply -f -
    """
    print_manifests(policy_and_binding(api_version), output)
