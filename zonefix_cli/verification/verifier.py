"""Dry runs through the API server that show whether each webhook is reached and each fix is made."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from zonefix_cli.errors import CommandError
from zonefix_cli.sources.cluster.client import Client, Reply
from zonefix_cli.verification import Check
from zonefix_cli.verification.diagnosis import ANSWERS_FROM_HERE, REPRINT, diagnose
from zonefix_core import labels, probe, samples
from zonefix_core.documents import Json, dig
from zonefix_core.policy import ENDPOINTS, Endpoint
from zonefix_core.rule import Mode, Rule
from zonefix_core.rules import RULES
from zonefix_core.views import POD, STORAGE_CLASS, VOLUME, Target
from zonefix_core.webhook_config import API_VERSION, KINDS, PODS, RULES_ANNOTATION, VOLUMES, configuration_of

_BLANKS: dict[Target[Any], Json] = {
    VOLUME: samples.volume(None),
    STORAGE_CLASS: samples.storage_class(),
    POD: samples.pod(),
}
# Acceptable to restricted pod security and to quotas. It is never started.
_CONTAINER = {
    "name": "verify",
    "image": "mcr.microsoft.com/oss/kubernetes/pause:3.6",
    "resources": dict.fromkeys(("requests", "limits"), {"cpu": "10m", "memory": "16Mi"}),  # noqa: RUF024
    "securityContext": {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": True,
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    },
}
_SECONDS_TO_LOAD_CONFIGURATION = 1


class _Installed(NamedTuple):
    name: str
    endpoint: Endpoint
    webhook: Json
    printed_modes: str

    @property
    def title(self) -> str:
        return f"{self.name} /{self.endpoint}"

    def resources(self, operation: str) -> set[str]:
        rules = [each for each in self.webhook.get("rules", ()) if operation in each["operations"]]
        return {name for each in rules for name in each["resources"]}


class Verifier:
    def __init__(self, client: Client, namespace: str | None) -> None:
        self._client = client
        self._namespace = namespace
        self._answers: dict[tuple[str, Endpoint], probe.Answer] = {}
        self._configurations = {
            (name, endpoint): client.find(f"/apis/{API_VERSION}/{KINDS[endpoint].lower()}s/{name}")
            for name in (VOLUMES, PODS)
            for endpoint in Endpoint
        }
        self._installed = {
            key: _Installed(*key, found["webhooks"][0], dig(found, "metadata", "annotations", RULES_ANNOTATION) or "")
            for key, found in self._configurations.items()
            if found and found.get("webhooks")
        }

    def checks(self) -> Iterator[Check]:
        if not self._installed:
            message = "zonefix is not installed; run zonefix webhook-config --url BASE | kubectl apply -f -"
            yield Check("configuration", "failed", "not-installed", message)
            return
        reached = [self._reach(each) for each in self._installed.values()]
        yield from reached
        if not self._answers:
            if all(check.status == "skipped" for check in reached):
                yield Check("configuration", "failed", "not-installed", "nothing is sent to any installed webhook")
            return
        key, answer = next(iter(self._answers.items()))
        yield _compare_modes(self._installed[key].printed_modes, answer.modes)
        if answer.dry_run:
            yield Check("DRY_RUN", "failed", "dry-run", "DRY_RUN is on in the app, so it warns but never fixes")
            return
        for rule in RULES:
            mode = answer.modes.get(rule.id, Mode.OFF)
            if mode in ENDPOINTS and (gap := self._gap(rule, ENDPOINTS[Mode(mode)])):
                yield gap
            elif mode == Mode.FIX:
                yield self._fix(rule)

    def _gap(self, rule: Rule[Any], endpoint: Endpoint) -> Check | None:
        """Why a rule that is on can't be sent all that it needs, if it can't."""
        name = configuration_of(rule)
        title, subject = f"{rule.id} rule", f"the {KINDS[endpoint]} {name}"
        if (installed := self._installed.get((name, endpoint))) is None:
            if name == PODS and self._configurations[name, endpoint]:
                return None  # As --pods none leaves it.
            return Check(title, "failed", "not-installed", f"{subject} is missing or empty; {REPRINT}")
        if all(rule.target.resource in installed.resources(each) for each in rule.operations):
            return None
        return Check(title, "failed", "stale-configuration", f"{subject} doesn't send it all that it needs; {REPRINT}")

    def _reach(self, installed: _Installed) -> Check:
        target = next((each for each in _BLANKS if each.resource in installed.resources("CREATE")), None)
        if target is None:
            return Check(installed.title, "failed", "stale-configuration", f"its rules were edited; {REPRINT}")
        namespace = self._namespace_for(installed)
        if namespace is None:
            return Check(installed.title, "skipped", "", f"no namespace has opted in with {labels.PODS}=enabled")

        def attempt() -> tuple[Reply, probe.Answer | None]:
            reply = self._dry_run(target, _BLANKS[target], namespace, {labels.PROBE: "true"})
            return reply, probe.read_answer(installed.endpoint, reply.warnings)

        reply, answer = attempt()
        remark = ""
        if answer is None:
            if not reply.ok and installed.webhook["name"] not in reply.message:
                return self._refused(installed.title, reply)
            timed_out = reply.seconds >= installed.webhook["timeoutSeconds"]
            diagnosis = diagnose(self._client, installed.webhook, timed_out)
            if not timed_out:
                time.sleep(_SECONDS_TO_LOAD_CONFIGURATION)  # It may have been applied a moment ago.
            if not timed_out or diagnosis.cause == ANSWERS_FROM_HERE:
                reply, answer = attempt()
            if answer is None:
                return Check(installed.title, "failed", *diagnosis, _milliseconds(reply))
            if timed_out:
                remark = " on the second try; the first timed out, as on a cold start"
        self._answers[installed.name, installed.endpoint] = answer
        return Check(installed.title, "ok", "", f"reached{remark}", _milliseconds(reply))

    def _fix(self, rule: Rule[Any]) -> Check:
        title, key = f"{rule.id} fix", (configuration_of(rule), Endpoint.MUTATE)
        if key not in self._answers:
            return Check(title, "skipped", "", "no request reaches its webhook")
        example = next(each for each in rule.examples if each.message and each.old is None)
        reply = self._dry_run(rule.target, example.object, self._namespace_for(self._installed[key]) or "", {})
        patched = any(each.startswith(f"zonefix {rule.id}:") and each.endswith(rule.fixed) for each in reply.warnings)
        # A policy that judges the object after us, such as a list of allowed images, takes nothing from the proof.
        if patched and (rule.check(reply.body, None) is None if reply.ok else reply.status in (400, 403, 422)):
            return Check(title, "ok", "", f"patched a {rule.target.kind}", _milliseconds(reply))
        if not reply.ok:
            return self._refused(title, reply)
        message = f"the webhook is reached, but a {rule.target.kind} came back unfixed; {REPRINT}"
        return Check(title, "failed", "not-patched", message, _milliseconds(reply))

    def _dry_run(self, target: Target[Any], obj: Json, namespace: str, own_labels: dict[str, str]) -> Reply:
        obj = {**obj, "metadata": {"generateName": "zonefix-verify-", "labels": own_labels}}
        if target is POD:
            obj["spec"] = {**obj["spec"], "containers": [_CONTAINER], "automountServiceAccountToken": False}
        return self._client.send("POST", target.collection(namespace), obj, query={"dryRun": "All"})

    def _namespace_for(self, installed: _Installed) -> str | None:
        """Where to try a pod: None if the webhook watches no namespace, and "" if it isn't for pods."""
        if installed.name != PODS:
            return ""
        query = {"labelSelector": _selector_text(installed.webhook["namespaceSelector"])}
        watched = [
            each["metadata"]["name"]
            for each in self._client.items("/api/v1/namespaces", query)
            if not each["metadata"].get("deletionTimestamp")
        ]
        if self._namespace and self._namespace not in watched:
            raise CommandError(f"pods in namespace {self._namespace} aren't sent to zonefix, or it doesn't exist")
        preferred = self._namespace or self._client.namespace
        return preferred if preferred in watched else next(iter(watched), None)

    def _refused(self, title: str, reply: Reply) -> Check:
        message = str(reply.body.get("message") or reply.message)
        for each in self._installed.values():  # A webhook's error quotes its URL.
            config = each.webhook["clientConfig"]
            path = dig(config, "service", "path") or urlsplit(config.get("url", "")).path
            if token := path.partition(f"/{each.endpoint}/")[2]:
                message = message.replace(token, "<token>")
        return Check(
            title, "unknown", "refused", f"the cluster refused the dry run (for pods, try another -n): {message}"
        )


def _compare_modes(printed: str, running: dict[str, str]) -> Check:
    """Only a move between endpoints matters: `warn` and `deny` need the same configuration."""
    endpoints = {mode.value: endpoint for mode, endpoint in ENDPOINTS.items()}
    expected = dict(entry.partition("=")[::2] for entry in printed.split(","))
    moved = [rule for rule, mode in running.items() if endpoints.get(mode) != endpoints.get(expected.get(rule, ""))]
    if not moved:
        return Check("rule modes", "ok", "", "the configuration suits the app's modes")
    modes = ",".join(f"{rule}={running[rule]}" for rule in moved)
    message = f"the app has {modes}, which this configuration wasn't printed for; set ZONEFIX_RULES so, and {REPRINT}"
    return Check("rule modes", "failed", "stale-configuration", message)


def _selector_text(selector: Json) -> str:
    forms = {
        "In": "{key} in ({values})",
        "NotIn": "{key} notin ({values})",
        "Exists": "{key}",
        "DoesNotExist": "!{key}",
    }
    parts = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for each in selector.get("matchExpressions", ()):
        parts.append(forms[each["operator"]].format(key=each["key"], values=",".join(each.get("values", ()))))
    return ",".join(parts)


def _milliseconds(reply: Reply) -> float:
    return round(reply.seconds * 1000, 1)
