"""What every rule must do. A new rule is covered by being in the list."""

import copy
import json
import re
import secrets
from pathlib import Path

import pytest

from tests.admission.stand_in import stand_in
from tests.reviews import patched, respond
from tools.control_plane import collection_path, object_path
from tools.local_webhook import settle
from zonefix_core import offline, rules
from zonefix_core.documents import dig
from zonefix_core.edits import apply_edits
from zonefix_core.lookup import Inventory
from zonefix_core.policy import ENDPOINTS, Endpoint, Policy
from zonefix_core.rule import Mode
from zonefix_core.rules import RULES
from zonefix_core.views import POD
from zonefix_core.webhook_config import Destination, configurations


def is_reviewable(rule, example):
    return example.object["kind"] == rule.target.kind


EXAMPLES = [pytest.param(rule, each, id=f"{rule.id}: {each.title}") for rule in RULES for each in rule.examples]
# A review shows one object of the rule's own kind, and nothing round it.
REVIEWABLE = [each for each in EXAMPLES if each.values[0].in_admission and is_reviewable(*each.values)]
FIRING = [each for each in REVIEWABLE if each.values[1].message]
MODES = [pytest.param(rule, mode, id=f"{rule.id}={mode}") for rule in RULES if rule.in_admission for mode in rule.modes]
UNTOUCHED = {"uid": "uid-1", "allowed": True}


def alone(rule, mode, **settings):
    return {"ZONEFIX_RULES": ",".join(f"{each.id}={mode if each is rule else 'off'}" for each in RULES), **settings}


def with_unknown_fields(value, key=None):
    if isinstance(value, list):
        return [with_unknown_fields(each) for each in value]
    if not isinstance(value, dict) or key in ("labels", "annotations", "nodeSelector"):
        return value
    return {"future": "kept", **{name: with_unknown_fields(each, name) for name, each in value.items()}}


def without_unknown_fields(value):
    return json.loads(json.dumps(value), object_hook=lambda each: {k: v for k, v in each.items() if k != "future"})


def every_mapping(value, path=()):
    if isinstance(value, dict):
        yield path, value
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from every_mapping(child, (*path, step))


def test_every_rule_file_is_listed_under_its_own_name():
    files = {path.stem for path in Path(rules.__file__).parent.glob("[a-z]*.py")}
    assert sorted(rule.id.replace("-", "_") for rule in RULES) == sorted(files)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.id)
def test_the_record_is_complete(rule):
    assert {bool(example.message) for example in rule.examples} == {True, False}
    assert {"UPDATE" if each.old else "CREATE" for each in rule.examples if each.message} == set(rule.operations)
    assert bool(rule.fixed) == (Mode.FIX in rule.modes)
    assert len(rule.id) < 32
    assert rule.severity in ("error", "warning", "info")
    assert bool(rule.prefilter) == rule.in_admission


@pytest.mark.parametrize("rule", [rule for rule in RULES if not rule.in_admission], ids=lambda rule: rule.id)
def test_a_rule_outside_admission_never_reaches_the_webhook(rule):
    assert rule.id not in json.dumps(configurations(Policy(), Destination("https://example.invalid")))
    for example in rule.examples:
        for endpoint in Endpoint:
            assert respond(example.object, None, endpoint, alone(rule, Mode.WARN)) == UNTOUCHED


@pytest.mark.parametrize(("rule", "example"), REVIEWABLE)
def test_an_example_gives_its_exact_message_and_is_not_changed(rule, example):
    obj = copy.deepcopy(example.object)
    finding = rule.check(rule.target.read(obj), example.old)
    assert (finding and finding.message) == example.message
    if finding:
        apply_edits(obj, finding.edits)
    assert obj == example.object


@pytest.mark.parametrize(("rule", "example"), FIRING)
def test_a_fix_is_idempotent_and_keeps_what_is_not_its_own(rule, example):
    before = with_unknown_fields(example.object)
    edits = rule.check(before, example.old).edits
    after, _ = apply_edits(before, edits)
    plain, _ = apply_edits(example.object, rule.check(example.object, example.old).edits)

    assert without_unknown_fields(after) == plain
    if edits:
        assert rule.check(after, None) is None
    for path, _ in every_mapping(before):
        inside_an_edit = any(path[: len(edit.path)] == edit.path for edit in edits)
        if "future" in dig(before, *path) and (dig(after, *path) is not None or not inside_an_edit):
            assert dig(after, *path)["future"] == "kept", path


@pytest.mark.parametrize(("rule", "mode"), MODES)
def test_each_mode_does_what_it_says(rule, mode):
    for example in rule.examples:
        finding = rule.check(example.object, example.old)
        skipped = copy.deepcopy(example.object)
        skipped["metadata"]["labels"] = {"zonefix/skip": "true"}
        for endpoint in Endpoint:
            response = respond(example.object, example.old, endpoint, alone(rule, mode))
            rehearsal = respond(example.object, example.old, endpoint, alone(rule, mode, DRY_RUN="true"))
            assert respond(skipped, example.old, endpoint, alone(rule, mode)) == UNTOUCHED
            assert respond(example.object, example.old, endpoint, alone(rule, Mode.OFF)) == UNTOUCHED
            if finding is None or endpoint is not ENDPOINTS[mode]:
                assert response == rehearsal == UNTOUCHED
                continue
            assert response["allowed"] == (mode is not Mode.DENY or not finding.refusable)
            assert ("patch" in response) == (mode is Mode.FIX and bool(finding.edits))
            assert rehearsal.keys() == {"uid", "allowed", "warnings"}
            assert rehearsal["allowed"]
            for (line,) in (response.get("warnings") or [response["status"]["message"]], rehearsal["warnings"]):
                assert re.fullmatch(rf"zonefix {rule.id}: (\(.*\) )?{re.escape(example.message)}; .+", line)
                assert len(line) <= 256


@pytest.mark.parametrize(("rule", "example"), [each for each in EXAMPLES if each.values[1].old is None])
def test_check_says_the_same_of_a_manifest(rule, example):
    findings = offline.findings(example.object, Policy(), Inventory(example.beside))
    found = [finding.message for fired, finding in findings if fired is rule]
    assert found == ([example.message] if example.message else [])


def send_through(api, rule, example):
    """The example as the API server was given it, and the reply."""
    obj = copy.deepcopy(example.object)
    obj["metadata"] |= {"name": f"x{secrets.token_hex(4)}", **({"namespace": "default"} if rule.target is POD else {})}
    if example.old is None:
        return obj, api.send("POST", f"{collection_path(obj)}?dryRun=All", obj)
    old = copy.deepcopy(example.old)
    old["metadata"] |= {**obj["metadata"], "labels": {"zonefix/skip": "true"}}
    api.create(old)
    obj["metadata"]["resourceVersion"] = api.patch(old, {"metadata": {"labels": None}})["metadata"]["resourceVersion"]
    return obj, api.send("PUT", f"{object_path(obj)}?dryRun=All", obj)


@pytest.mark.parametrize(("rule", "mode"), MODES)
def test_the_real_api_server_lets_each_firing_example_through(api, rule, mode):
    settings = alone(rule, mode)
    with stand_in(api, settings, "--pods=all") as webhook:
        for example in (each for each in rule.examples if each.message):
            obj, reply = send_through(api, rule, example)
            if example.old and reply.status == 422 and b"immutable" in reply.data and mode is not Mode.FIX:
                # This version refuses the update before validating webhooks run, so the prefilter is
                # proven one stage earlier, where it sees the same objects.
                assert_passes_as_a_mutating_condition(api, webhook, rule, example)
                continue
            expected = respond(obj, example.old, ENDPOINTS[mode], settings)
            if not expected["allowed"]:
                assert reply.status == 403, example.title
                assert expected["status"]["message"] in reply.json()["message"]
                continue
            assert reply.status < 300, reply.data
            assert f"299 - {json.dumps(expected['warnings'][0])}" in reply.headers.getlist("Warning"), example.title
            for edit in rule.check(obj, example.old).edits:
                assert dig(reply.json(), *edit.path) == dig(patched(obj, expected), *edit.path), example.title


def assert_passes_as_a_mutating_condition(api, webhook, rule, example):
    path = "/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations/zonefix-volumes"
    api.request(
        "PATCH", path.format("mutating"), {"webhooks": api.request("GET", path.format("validating"))["webhooks"]}
    )
    settle(api)
    obj, reply = send_through(api, rule, example)
    assert webhook.calls[-1]["name"] == obj["metadata"]["name"]
    assert json.dumps(example.message)[1:-1] in reply.headers.get("Warning", "") + reply.data.decode()
