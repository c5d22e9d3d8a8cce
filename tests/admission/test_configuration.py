import base64
import json

import pytest
import yaml

from tests.admission.stand_in import stand_in
from tests.in_process import zonefix
from tests.reviews import TOKEN
from tools import aks
from tools.local_webhook import unregister
from zonefix_core.samples import zone_spread

URL = "https://127.0.0.1:9"
FIXES = {"ZONEFIX_RULES": "pod-node-name=fix,pod-spread-nonzonal=deny"}
OPTED_IN = {"zonefix/pods": "enabled"}


def printed(*flags, settings=None):
    done = zonefix("webhook-config", *flags, settings=settings)
    assert done.returncode == 0, done.stderr
    return done


def webhooks_in(text):
    return [webhook for each in yaml.safe_load_all(text) for webhook in each.get("webhooks", [])]


def test_every_webhook_fails_open_and_holds_the_first_token():
    done = printed("--url", f"{URL}/", settings={"ZONEFIX_TOKENS": f"{TOKEN},{'o' * 32}", **FIXES})
    objects = list(yaml.safe_load_all(done.stdout))

    assert "hold the token" in done.stderr
    assert TOKEN not in done.stderr
    assert [each["metadata"]["name"] for each in objects] == ["zonefix-volumes"] * 2 + ["zonefix-pods"] * 2
    for each, endpoint in zip(objects, ["mutate", "validate"] * 2, strict=True):
        (webhook,) = each["webhooks"]
        assert each["metadata"]["labels"]["admissions.enforcer/disabled"] == "true"
        assert webhook["clientConfig"] == {"url": f"{URL}/{endpoint}/{TOKEN}"}
        assert (webhook["failurePolicy"], webhook["timeoutSeconds"], webhook["sideEffects"]) == ("Ignore", 5, "None")
        assert webhook.get("reinvocationPolicy") == ("IfNeeded" if endpoint == "mutate" else None)


def test_a_relay_gets_its_authority_from_cert_manager():
    first = next(yaml.safe_load_all(printed("--service", "ns/relay", settings={"ZONEFIX_TOKENS": TOKEN}).stdout))
    assert first["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] == "ns/relay"
    assert first["webhooks"][0]["clientConfig"] == {
        "service": {"namespace": "ns", "name": "relay", "path": f"/mutate/{TOKEN}", "port": 443}
    }


def test_a_token_that_a_service_path_cannot_hold_is_refused():
    done = zonefix("webhook-config", "--service", "ns/relay", settings={"ZONEFIX_TOKENS": TOKEN.upper()})
    assert (done.returncode, done.stdout) == (2, "")
    assert "lower-case" in done.stderr
    assert TOKEN.upper() not in done.stderr


def test_only_the_certificates_of_a_ca_file_are_published(api, tmp_path):
    authority, combined = api.certificates.ca.read_text(), tmp_path / "ca.pem"
    combined.write_text(api.certificates.key.read_text() + authority, encoding="utf-16", newline="\r\n")
    webhook = webhooks_in(printed("--url", URL, "--ca-file", combined).stdout)[0]
    assert base64.b64decode(webhook["clientConfig"]["caBundle"]).decode() == authority


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "either --url or --service"),
        (["--url", URL, "--service", "a/b"], "either --url or --service"),
        (["--url", "http://app.example"], "only calls HTTPS"),
        (["--url", "https://app.example:port"], "must look like"),
        (["--url", f"https://app.example?code={TOKEN}"], "can't have a query"),
        (["--url", f"https://app.example/mutate/{TOKEN}"], "base address"),
        (["--url", "https://<app>.example"], "must look like"),
        (["--url", URL, "--ca-file", ""], '"": Is a directory'),
        (["--service", "relay"], "NAMESPACE/NAME"),
        (["--url", URL, "--ca-file", __file__], "no valid PEM certificate"),
    ],
)
def test_bad_options_are_explained(flags, cause):
    done = zonefix("webhook-config", *flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert TOKEN not in done.stderr


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client", "server"])
def test_new_output_leaves_no_stale_webhook_and_no_drift(api, flags):
    def apply(text):
        api.kubectl("apply", *flags, "-f", "-", stdin=text)
        live = json.loads(api.kubectl("get", "-f", "-", "-o", "json", stdin=text))["items"]
        return [(each["name"], len(each["rules"])) for item in live for each in item.get("webhooks", [])]

    def drift(text):
        return api.kubectl("diff", *flags, "-f", "-", stdin=text)

    full = printed("--url", URL, settings=FIXES).stdout
    fewer_rules = {"ZONEFIX_RULES": "pv-zone-terms=off,pv-affinity-change=off"}
    fewer = printed("--url", URL, "--pods", "none", settings=fewer_rules).stdout
    # As the first release printed it.
    with_empty_lists = yaml.safe_dump_all({"webhooks": [], **each} for each in yaml.safe_load_all(fewer))
    try:
        assert len(apply(full)) == 4
        assert drift(full) == ""
        assert apply(fewer) == [("validate.volumes.zonefix.internal", 1)]
        assert drift(fewer) == ""
        apply(with_empty_lists)
        assert apply(fewer) == [("validate.volumes.zonefix.internal", 1)]
        assert drift(fewer) == ""
    finally:
        unregister(api)


@pytest.fixture(scope="module")
def namespaces(api):
    api.kubectl("label", "namespace", "kube-system", "zonefix/pods=enabled")
    for name, labels in {
        "opted-in": OPTED_IN,
        "unlabelled": {},
        "addon": {**OPTED_IN, "control-plane": "true"},
        "managed": {**OPTED_IN, "kubernetes.azure.com/managedby": "aks"},
    }.items():
        api.create(aks.namespace(name, labels))
    return ["opted-in", "unlabelled", "addon", "managed", "kube-system"]


@pytest.mark.parametrize(
    ("scope", "sent"), [("labelled", ["opted-in"]), ("all", ["opted-in", "unlabelled"]), ("none", [])]
)
@pytest.mark.parametrize("settings", [{}, {"ZONEFIX_RULES": "pod-node-name=fix,pod-spread-nonzonal=fix"}])
def test_only_pods_that_a_rule_may_concern_leave_the_cluster(api, namespaces, scope, sent, settings):
    shapes = {
        "plain": {},
        "by-host": {"topologySpreadConstraints": [zone_spread(topologyKey="kubernetes.io/hostname")]},
        "soft": {"topologySpreadConstraints": [zone_spread("ScheduleAnyway")]},
        "spread": {"topologySpreadConstraints": [zone_spread()]},
        "pinned": {"nodeName": "a"},
    }
    with stand_in(api, settings, "--pods", scope) as webhook:
        for namespace in namespaces:
            for name, spec in shapes.items():
                api.create(aks.pod(name, namespace=namespace, **spec), dry_run=True)
            skipped = aks.pod("skipped", namespace=namespace, nodeName="a")
            skipped["metadata"]["labels"] = {"zonefix/skip": "true"}
            api.create(skipped, dry_run=True)
    arrived = [(call["namespace"], call["name"]) for call in webhook.calls]
    assert arrived == [(namespace, name) for namespace in sent for name in ("spread", "pinned")]
