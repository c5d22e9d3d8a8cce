import pytest

from tests.reviews import TOKEN
from tools.local_webhook import zonefix
from zonefix_core.policy import Endpoint
from zonefix_function.handlers import Webhook
from zonefix_function.settings import read_settings

WRONG = [
    ({"ZONEFIX_RULES": "pv-zone-term=fix"}, 'unknown rule "pv-zone-term"'),
    ({"ZONEFIX_RULES": "pv-zone-terms=deny"}, 'pv-zone-terms has no mode "deny"'),
    ({"ZONEFIX_RULES": "pv-zone-terms"}, "pv-zone-terms needs a mode"),
    ({"ZONEFIX_RULES": "pod-node-name=fix,pod-node-name=off"}, "two different modes"),
    ({"ZONEFIX_RULES": TOKEN}, "unknown rule"),
    ({"ZONEFIX_TOKENS": f"{TOKEN},hunter2"}, "token 2 is shorter than 32"),
    ({"ZONEFIX_TOKENS": f"{TOKEN}/hunter2"}, "token 1 goes in a URL"),
    ({"ZONEFIX_TOKENS": "@Microsoft.KeyVault(SecretUri=https://vault.example/secrets/t)"}, "unresolved Key Vault"),
    ({"DRY_RUN": "ture"}, 'DRY_RUN must be true or false, not "ture"'),
    ({"WEBSITE_SITE_NAME": "app"}, "ZONEFIX_ALLOW_ANONYMOUS"),
    ({"WEBSITE_SITE_NAME": "app", "ZONEFIX_TOKENS": " , "}, "ZONEFIX_ALLOW_ANONYMOUS"),
]


@pytest.mark.parametrize(("settings", "cause"), WRONG)
def test_a_wrong_setting_fails_open_and_is_named_in_the_log_alone(settings, cause, caplog):
    webhook = Webhook(settings)
    replies = [webhook.health(), webhook.review(Endpoint.MUTATE, TOKEN, b"{}")]

    assert [reply.status for reply in replies] == [503, 503]
    assert cause in caplog.text.replace('\\"', '"')
    assert not any(cause.encode() in reply.body for reply in replies)
    assert TOKEN not in caplog.text
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize(("settings", "cause"), WRONG[::3])
def test_a_wrong_setting_stops_serve(settings, cause):
    done = zonefix("serve", "--port=0", settings=settings)
    assert done.returncode == 2
    assert cause in done.stderr


def test_case_and_spaces_do_not_matter():
    settings = read_settings(
        {"DRY_RUN": " True ", "ZONEFIX_RULES": " Pod-Node-Name = FIX ,, ", "ZONEFIX_TOKENS": f" {TOKEN} ,\n"}
    )
    assert settings.policy.dry_run
    assert settings.policy.modes["pod-node-name"] == "fix"
    assert settings.tokens == (TOKEN,)
    assert TOKEN not in repr(settings)


def test_the_defaults():
    policy = read_settings({}).policy
    assert not policy.dry_run
    assert [rule.id for rule in policy.served_by(Endpoint.MUTATE)] == ["pv-zone-terms"]
    assert {policy.modes[rule.id] for rule in policy.served_by(Endpoint.VALIDATE)} == {"warn"}


def test_an_app_on_azure_can_be_opened_on_purpose():
    assert Webhook({"WEBSITE_SITE_NAME": "app", "ZONEFIX_ALLOW_ANONYMOUS": "true"}).health().status == 200
