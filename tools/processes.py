"""Child processes on loopback: start one, wait for it, and always stop it."""

import os
import secrets
import socket
import subprocess
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Without these the telemetry library calls Microsoft and the instance metadata address.
TELEMETRY_STAYS_LOCAL = {
    "APPLICATIONINSIGHTS_STATSBEAT_DISABLED_ALL": "true",
    "APPLICATIONINSIGHTS_CONTROLPLANE_DISABLED": "true",
    "APPLICATIONINSIGHTS_SDKSTATS_DISABLED": "true",
    "OTEL_EXPERIMENTAL_RESOURCE_DETECTORS": "azure_functions",
}
_PRIVATE_PREFIXES = (
    "APPLICATIONINSIGHTS_",
    "DRY_RUN",
    "KUBECONFIG",
    "KUBERNETES_",
    "OTEL_",
    "WEBSITE_",
    "ZONEFIX_",
)


def isolated_environment(settings: Mapping[str, str] | None = None) -> dict[str, str]:
    """This process's environment without the developer's cluster, settings or telemetry."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_PRIVATE_PREFIXES)}
    if "ZONEFIX_CACHE" in os.environ:
        kept["ZONEFIX_CACHE"] = os.environ["ZONEFIX_CACHE"]
    no_proxy = ",".join(filter(None, ["127.0.0.1,localhost", os.environ.get("no_proxy")]))
    return {
        **kept,
        **TELEMETRY_STAYS_LOCAL,
        "KUBECONFIG": os.devnull,
        "no_proxy": no_proxy,
        **(settings or {}),
    }


# Below the range from which Linux and macOS number outgoing connections, so that none takes a port we chose.
_PORTS = range(12_000, 30_000)
_MOST_RESERVATIONS = 100  # Each holds a file descriptor, and macOS allows 256.
_reservations: deque[socket.socket] = deque()


def free_port() -> int:
    """A loopback port that nothing listens on, and that no recent call returned, in this process or another.

    A server takes a while to start listening. Until then its port is reserved by holding the UDP port of the
    same number, which the kernel gives to one process only, and takes back when that ends.
    """
    for _ in range(1000):
        address = ("127.0.0.1", secrets.choice(_PORTS))
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind(address)
            with socket.socket() as probe:
                probe.bind(address)
        except OSError:
            reservation.close()
            continue
        _reservations.append(reservation)
        if len(_reservations) > _MOST_RESERVATIONS:
            _reservations.popleft().close()
        return address[1]
    raise OSError("found no free port on loopback")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = 60) -> T:
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.05)
    return result


@contextmanager
def running(
    command: Sequence[str | Path],
    log: Path,
    ready: Callable[[], object] = lambda: True,
    settings: Mapping[str, str] | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a server, with its output in `log`, for the length of a `with` block."""
    name = Path(command[0]).name
    with log.open("ab") as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=isolated_environment(settings),
        )

    def started() -> object:
        if process.poll() is not None:
            raise RuntimeError(f"{name} exited with {process.returncode}:\n{log.read_text()[-2000:]}")
        return ready()

    try:
        wait_for(started, f"{name} to start", timeout=120)
        yield process
    finally:
        process.kill()
        process.wait()
