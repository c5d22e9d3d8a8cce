"""`zonefix serve` on loopback, registered with the local control plane as a user would register it."""

import json
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tools.control_plane import Certificates, ControlPlane, Json
from tools.processes import free_port, is_listening, isolated_environment, running, wait_for
from zonefix_core import labels, samples

ZONEFIX = [sys.executable, "-m", "zonefix_cli"]
_CONFIGURATIONS = "mutatingwebhookconfigurations,validatingwebhookconfigurations"


def zonefix(
    *arguments: str | Path,
    settings: Mapping[str, str] | None = None,
    stdin: str | None = None,
    cwd: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run the command, away from the developer's own cluster and settings."""
    return subprocess.run(
        [*ZONEFIX, *map(str, arguments)],
        input=stdin or "",
        env=isolated_environment(settings),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=300,
    )


@dataclass(frozen=True)
class Server:
    port: int
    certificates: Certificates
    settings: dict[str, str]
    log: Path
    process: subprocess.Popen[bytes]

    @property
    def url(self) -> str:
        return f"https://127.0.0.1:{self.port}"

    @property
    def token(self) -> str:
        return self.settings["ZONEFIX_TOKENS"].split(",")[0]

    def decisions(self) -> list[Json]:
        *whole_lines, _ = self.log.read_text().split("\n")  # The server may be in the middle of one.
        return [json.loads(line) for line in whole_lines if '"zonefix.decision"' in line]


@contextmanager
def serving(
    settings: Mapping[str, str] | None = None, *, port: int | None = None, certificates: Certificates | None = None
) -> Iterator[Server]:
    """A webhook on HTTPS, with a new token unless `settings` has one."""
    chosen_port = port or free_port()
    settings = {"ZONEFIX_TOKENS": secrets.token_hex(20), **(settings or {})}
    with tempfile.TemporaryDirectory(prefix="zonefix-serve-") as folder:
        files, log = certificates or Certificates.issue(Path(folder)), Path(folder, "serve.log")
        command = [*ZONEFIX, "serve", f"--port={chosen_port}", f"--tls-cert={files.cert}", f"--tls-key={files.key}"]
        with running(
            command, log, lambda: "is serving" in log.read_text() and is_listening(chosen_port), settings
        ) as process:
            yield Server(chosen_port, files, settings, log, process)


def register(plane: ControlPlane, url: str, ca: Path, settings: Mapping[str, str], *flags: str) -> None:
    """Apply the output of `zonefix webhook-config` unchanged, and wait until the API server acts on it."""
    printed = zonefix("webhook-config", "--url", url, "--ca-file", ca, *flags, settings=settings)
    if printed.returncode:
        raise RuntimeError(printed.stderr)
    plane.kubectl("apply", "-f", "-", stdin=printed.stdout)
    settle(plane)


def unregister(plane: ControlPlane) -> None:
    plane.kubectl("delete", _CONFIGURATIONS, "-l", "app.kubernetes.io/name=zonefix")
    settle(plane)


def settle(plane: ControlPlane) -> None:
    """Wait until admission has caught up with every change to the webhook configurations so far.

    It learns of them in order, so it is enough to add one more of each kind and see that take effect.
    """
    marker = f"settle-{secrets.token_hex(4)}"
    canary = samples.storage_class(metadata={"name": marker, "labels": {marker: "", labels.SKIP: "true"}})
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["storageclasses"], "operations": ["CREATE"]}
    for kind in ("Validating", "Mutating"):
        name = f"{kind.lower()}.{marker}.test"
        refusing = {
            "name": name,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{plane.port}/"},
            "rules": [rule],
            "objectSelector": {"matchLabels": {marker: ""}},
            "matchConditions": [{"name": "errors", "expression": "object.missing == 1"}],
        }
        configuration = {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": f"{kind}WebhookConfiguration",
            "metadata": {"name": marker},
            "webhooks": [refusing],
        }
        plane.create(configuration)
        wait_for(lambda: _is_refused(plane, canary), "the webhook configurations to load")
        plane.delete(configuration)
        wait_for(lambda: not _is_refused(plane, canary), "the webhook configurations to load")


def _is_refused(plane: ControlPlane, storage_class: Json) -> bool:
    return plane.send("POST", "/apis/storage.k8s.io/v1/storageclasses?dryRun=All", storage_class).status >= 400


@contextmanager
def installed(plane: ControlPlane, settings: Mapping[str, str] | None = None, *flags: str) -> Iterator[Server]:
    """A running webhook that the API server calls, for the length of a `with` block."""
    with serving(settings) as server:
        register(plane, server.url, server.certificates.ca, server.settings, *flags)
        try:
            yield server
        finally:
            # Ctrl-C reaches the API server too, so there is nothing left to unregister from.
            if not isinstance(sys.exception(), KeyboardInterrupt | SystemExit):
                unregister(plane)
