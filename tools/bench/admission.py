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
from tools.local_webhook import installed, register, settle
from tools.processes import free_port, is_listening, running
from zonefix_core import labels, samples
from zonefix_core.webhook_config import API_VERSION, KINDS, VOLUMES

ROUNDS = 1500


Caller = Callable[[ControlPlane], Callable[[], None]]


def _caller(method: str, path: str, body: Json) -> Caller:
    """A lean client, since its own time would be in both sides of a ratio. `SERIAL` in the body counts up."""
    content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
    template, serials = json.dumps(body).encode(), itertools.count()

    def connect(plane: ControlPlane) -> Callable[[], None]:
        context = ssl.create_default_context(cafile=plane.certificates.ca)
        connection = http.client.HTTPSConnection("127.0.0.1", plane.port, context=context)
        headers = {"Authorization": f"Bearer {plane.token}", "Content-Type": content_type}

        def call() -> None:
            connection.request(method, path, template.replace(b"SERIAL", b"%d" % next(serials)), headers)
            response = connection.getresponse()
            if (data := response.read()) and response.status >= 300:
                raise RuntimeError(data.decode())

        return call

    return connect


def _creating(obj: Json) -> Caller:
    return _caller("POST", collection_path(obj), obj)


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

        def against(rival: ControlPlane, what: str, caller: Caller, target: float | None) -> Figure:
            times = interleaved({"rival": caller(rival), "ours": caller(ours)}, ROUNDS)
            return ratio(what, times["ours"], times["rival"], target)

        for rival, name, target in ((idle, "an-idle", 1.3), (bare, "no", None)):
            creating = _creating(aks.volume(f"{name}-SERIAL", samples.split_terms()))
            yield against(
                rival, f"create a volume that gets fixed / {name.replace('-', ' ')} webhook", creating, target
            )
        calls = _calls_made(ours)
        if not 2 * ROUNDS < calls == sum(each["outcome"] == "patched" for each in server.decisions()):
            raise RuntimeError("not every volume was patched and logged")

        labelling = _caller("PATCH", object_path(old), {"metadata": {"labels": {"serial": "SERIAL"}}})
        unconcerned = {
            "create an LRS volume": _creating(aks.volume("lrs-SERIAL", [samples.term(aks.ZONES[0])])),
            "create a plain pod in an opted-in namespace": _creating(aks.pod("p-SERIAL", namespace="opted-in")),
            "create a pod in another namespace": _creating(aks.pod("p-SERIAL")),
            "label an old split volume": labelling,
        }
        for what, caller in unconcerned.items():
            yield against(bare, f"{what} / no webhook", caller, 1.1)
        yield Figure("calls to the webhook for those four", _calls_made(ours) - calls, 0, unit="calls")

        # Where an update's time goes: it meets two webhooks, and the API server readies each one's conditions apart.
        never = [{"op": "replace", "path": "/webhooks/0/matchConditions/0/expression", "value": "false"}]
        for kind in KINDS.values():
            ours.request("PATCH", f"/apis/{API_VERSION}/{kind.lower()}s/{VOLUMES}", never)
        settle(ours)
        yield against(bare, "the labelling, if the match conditions were just `false`", labelling, None)
        settings = server.settings | {"ZONEFIX_RULES": "pv-affinity-change=off"}
        register(ours, server.url, server.certificates.ca, settings)
        yield against(bare, "the labelling, with pv-affinity-change off", labelling, None)
