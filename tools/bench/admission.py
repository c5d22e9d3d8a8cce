"""What zonefix adds to a request, through real API servers: one with no webhook, one with an idle one, one with it."""

import base64
import http.client
import itertools
import json
import re
import ssl
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from tools import aks
from tools.bench.measure import Figure, interleaved, ratio
from tools.control_plane import ControlPlane, Json, collection_path, control_plane, object_path
from tools.local_webhook import installed, settle
from tools.processes import free_port, is_listening, running
from zonefix_core import labels, samples

ROUNDS = 1500


def _caller(plane: ControlPlane, method: str, path: str, body: Json) -> Callable[[], None]:
    """A lean client, since its own time would be in both sides of a ratio. `SERIAL` in the body counts up."""
    context = ssl.create_default_context(cafile=plane.certificates.ca)
    connection = http.client.HTTPSConnection("127.0.0.1", plane.port, context=context)
    content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {plane.token}", "Content-Type": content_type}
    template, serials = json.dumps(body).encode(), itertools.count()

    def call() -> None:
        connection.request(method, path, template.replace(b"SERIAL", b"%d" % next(serials)), headers)
        response = connection.getresponse()
        if (data := response.read()) and response.status >= 300:
            raise RuntimeError(data.decode())

    return call


def _creating(plane: ControlPlane, obj: Json) -> Callable[[], None]:
    return _caller(plane, "POST", collection_path(obj), obj)


@contextmanager
def _idle_webhook(plane: ControlPlane) -> Iterator[None]:
    port, files = free_port(), plane.certificates
    command = [sys.executable, "-m", "uvicorn", "tools.bench.idle_webhook:app", f"--port={port}", "--lifespan=off"]
    command += [f"--ssl-certfile={files.cert}", f"--ssl-keyfile={files.key}", "--no-access-log", "--no-proxy-headers"]
    webhook = {
        "name": "idle.zonefix.internal",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {
            "url": f"https://127.0.0.1:{port}",
            "caBundle": base64.b64encode(files.ca.read_bytes()).decode(),
        },
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["persistentvolumes"], "operations": ["CREATE"]}
        ],
    }
    with running(command, plane.folder / "idle.log", lambda: is_listening(port)):
        header = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        plane.create({**header, "metadata": {"name": "idle"}, "webhooks": [webhook]})
        settle(plane)
        yield


def _calls_made(plane: ControlPlane) -> int:
    """By the API server's own count."""
    metrics = plane.send("GET", "/metrics").data.decode()
    return sum(map(int, re.findall(r"^apiserver_admission_webhook_request_total\{.*zonefix.*\} (\d+)$", metrics, re.M)))


def figures() -> Iterator[Figure]:
    with ExitStack() as stack:
        bare, idle, ours = (stack.enter_context(control_plane(scheduler=False, controllers=False)) for _ in range(3))
        stack.enter_context(_idle_webhook(idle))
        old = aks.volume("old", samples.split_terms())
        for plane in (bare, ours):
            plane.create(old)
            plane.create(aks.namespace("opted-in", {labels.PODS: "enabled"}))
        server = stack.enter_context(installed(ours))

        zrs = aks.volume("zrs-SERIAL", samples.split_terms())
        times = interleaved(
            {"none": _creating(bare, zrs), "idle": _creating(idle, zrs), "ours": _creating(ours, zrs)}, ROUNDS
        )
        calls = _calls_made(ours)
        if not ROUNDS < calls == sum(each["outcome"] == "patched" for each in server.decisions()):
            raise RuntimeError("not every volume was patched and logged")
        yield ratio("create a volume that gets fixed / an idle webhook", times["ours"], times["idle"], 1.3)
        yield ratio("create a volume that gets fixed / no webhook", times["ours"], times["none"], None)

        relabel = {"metadata": {"labels": {"serial": "SERIAL"}}}
        unconcerned: dict[str, Callable[[ControlPlane], Callable[[], None]]] = {
            "create an LRS volume": lambda plane: _creating(
                plane, aks.volume("lrs-SERIAL", [samples.term(aks.ZONES[0])])
            ),
            "label an old split volume": lambda plane: _caller(plane, "PATCH", object_path(old), relabel),
            "create a plain pod in an opted-in namespace": lambda plane: _creating(
                plane, aks.pod("p-SERIAL", namespace="opted-in")
            ),
            "create a pod in another namespace": lambda plane: _creating(plane, aks.pod("p-SERIAL")),
        }
        for what, caller in unconcerned.items():
            times = interleaved({"none": caller(bare), "ours": caller(ours)}, ROUNDS)
            yield ratio(f"{what} / no webhook", times["ours"], times["none"], 1.1)
        yield Figure("calls to the webhook for those four", _calls_made(ours) - calls, 0, unit="calls")
