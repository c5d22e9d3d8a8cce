"""One review in the core, from bytes to bytes, against merely reading and writing its JSON."""

import json
from collections.abc import Iterator

from tools import aks
from tools.bench.measure import Figure, interleaved, ratio
from tools.control_plane import ControlPlane, Json, control_plane
from zonefix_core import samples
from zonefix_core.engine import admit
from zonefix_core.policy import Endpoint, Policy, parse_modes
from zonefix_core.review import parse_request, render_response, review_of

POLICY = Policy(parse_modes("pod-spread-nonzonal=fix,pod-node-name=fix"))


def _review(body: bytes) -> bytes:
    request = parse_request(body)
    return render_response(request.uid, admit(request, Endpoint.MUTATE, POLICY)[0])


def _body(plane: ControlPlane, obj: Json) -> bytes:
    """With the defaults and managed fields that an API server adds before it calls a webhook."""
    review = review_of(plane.create(obj, dry_run=True), uid="705ab4f5-6393-11e8-b7cc-42010a800002")
    body = json.dumps(review, separators=(",", ":")).encode()
    if b'"patch"' not in _review(body):
        raise RuntimeError("the review makes no patch")
    return body


def _pod(variables: int) -> Json:
    environment = [{"name": f"SETTING_{number}", "value": f"value-{number}"} for number in range(variables)]
    containers = [{"name": "web", "image": "web", "env": environment}]
    return aks.pod("web", containers=containers, topologySpreadConstraints=[samples.zone_spread()])


def _volume(zones: int) -> Json:
    return aks.volume("data", [samples.term(f"eastus2-{number}") for number in range(zones)])


def _times(body: bytes, rounds: int) -> tuple[float, float]:
    times = interleaved({"ours": lambda: _review(body), "json": lambda: json.dumps(json.loads(body))}, rounds)
    return times["ours"], times["json"]


def _growth(what: str, small: bytes, large: bytes) -> Figure:
    times = interleaved({"small": lambda: _review(small), "large": lambda: _review(large)}, 30)
    sizes = f"{len(large):,} bytes against {len(small):,}"
    return Figure(what, times["large"] / len(large) / (times["small"] / len(small)), 1.5, sizes)


def figures() -> Iterator[Figure]:
    with control_plane(scheduler=False, controllers=False) as plane:
        volume = _body(plane, aks.volume("data", samples.split_terms()))
        small, medium, large = (_body(plane, _pod(variables)) for variables in (80, 870, 8500))
        few, many = (_body(plane, _volume(zones)) for zones in (300, 3000))
    for what, body, rounds in (("a volume", volume, 5000), ("a 10 kB pod", small, 2000), ("a 1 MB pod", large, 40)):
        yield ratio(f"{what} ({len(body):,} bytes) / json.loads + json.dumps", *_times(body, rounds), 4)
    yield _growth("time a byte, at ten times the terms", few, many)
    yield _growth("time a byte, at ten times the pod", medium, large)
