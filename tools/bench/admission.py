"""What zonefix adds to a request, through three real API servers that take turns.

One is the baseline, one has zonefix, and one has a stand-in that does no work of its own: the floor.
"""

import http.client
import itertools
import json
import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from tools import aks
from tools.bench import floors
from tools.bench.measure import Figure, interleaved, ratio_with_floor
from tools.control_plane import ControlPlane, Json, collection_path, control_plane, object_path
from tools.local_policy import policy_installed
from tools.local_webhook import installed, register
from zonefix_core import labels, samples
from zonefix_core.selectors import volume_terms

ROUNDS = 1000
_OLD_VOLUME = aks.volume("old", samples.split_terms())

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


def _creating_lrs(name: str) -> Caller:
    return _creating(aks.volume(f"{name}-SERIAL", [samples.term(aks.ZONES[0])]))


def _labelling(value: str) -> Caller:
    return _caller("PATCH", object_path(_OLD_VOLUME), {"metadata": {"labels": {"serial": f"{value}-SERIAL"}}})


class _Planes(NamedTuple):
    baseline: ControlPlane
    floor: ControlPlane
    ours: ControlPlane

    def compare(self, what: str, caller: Caller, target: float | None) -> Figure:
        times = interleaved({name: caller(plane) for name, plane in self._asdict().items()}, ROUNDS)
        return ratio_with_floor(what, times["ours"], times["baseline"], times["floor"], target)

    def compare_merging(self, what: str, name: str, target: float | None) -> Figure:
        """Both zonefix and its stand-in fail open, and would then look fast."""
        figure = self.compare(what, _creating(aks.volume(f"{name}-SERIAL", samples.split_terms())), target)
        for plane in (self.floor, self.ours):
            volumes = plane.request("GET", "/api/v1/persistentvolumes")["items"]
            created = [each for each in volumes if each["metadata"]["name"].startswith(f"{name}-")]
            if len(created) < ROUNDS or any(len(volume_terms(each)) != 2 for each in created):
                raise RuntimeError("not every volume was merged")
        return figure


def _calls_made(plane: ControlPlane) -> int:
    """By the API server's own count."""
    metrics = plane.send("GET", "/metrics").data.decode()
    return sum(map(int, re.findall(r"^apiserver_admission_webhook_request_total\{.*zonefix.*\} (\d+)$", metrics, re.M)))


def figures() -> Iterator[Figure]:
    with ExitStack() as stack:
        planes = _Planes(*(stack.enter_context(control_plane(scheduler=False, controllers=False)) for _ in range(3)))
        for plane in planes:
            plane.create(_OLD_VOLUME)
            plane.create(aks.namespace("opted-in", {labels.PODS: "enabled"}))
        yield from _of_the_policy(planes)
        yield from _of_the_webhook(planes)


def _of_the_policy(planes: _Planes) -> Iterator[Figure]:
    with policy_installed(planes.ours), floors.constant_policy(planes.floor):
        fixed = planes.compare_merging("policy: create a volume that gets fixed / no admission", "policy", None)
        yield fixed._replace(target=1.5)  # Whatever the floor.
        with installed(planes.ours):
            calls = _calls_made(planes.ours)
            yield planes.compare_merging("policy: the same, with the webhook installed too", "both", None)
            yield Figure("calls to the webhook for those", _calls_made(planes.ours) - calls, 0, unit="calls")
        floors.make_policy_match_nothing(planes.floor)
        yield planes.compare("policy: create an LRS volume / no admission", _creating_lrs("lrs-policy"), 1.1)
        yield planes.compare("policy: label an old split volume / no admission", _labelling("policy"), 1.1)


def _of_the_webhook(planes: _Planes) -> Iterator[Figure]:
    with installed(planes.ours) as server, floors.idle_server(planes.floor) as url:
        register(planes.floor, url, planes.floor.certificates.ca, {})
        calls = _calls_made(planes.ours)
        with floors.idle_webhook(planes.baseline):
            yield planes.compare_merging("webhook: create a volume that gets fixed / an idle webhook", "idle", 1.3)
        yield planes.compare_merging("webhook: the same / no admission", "webhook", None)
        logged = sum(each["outcome"] == "patched" for each in server.decisions())
        if not 2 * ROUNDS < logged == _calls_made(planes.ours) - calls:
            raise RuntimeError("not every call was counted and logged")

        floors.match_nothing(planes.floor)
        calls = _calls_made(planes.ours)
        unconcerned = {
            "create an LRS volume": _creating_lrs("lrs-webhook"),
            "create a plain pod, opted in": _creating(aks.pod("p-SERIAL", namespace="opted-in")),
            "create a pod in another namespace": _creating(aks.pod("p-SERIAL")),
            "label an old split volume": _labelling("webhook"),
        }
        for what, caller in unconcerned.items():
            yield planes.compare(f"webhook: {what} / no admission", caller, 1.1)
        yield Figure("calls to the webhook for those four", _calls_made(planes.ours) - calls, 0, unit="calls")
