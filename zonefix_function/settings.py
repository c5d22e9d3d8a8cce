"""The environment variables that configure the webhook. No error here shows a token."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from zonefix_core.documents import quote
from zonefix_core.policy import Policy, PolicyError, parse_modes

DRY_RUN = "DRY_RUN"
RULES = "ZONEFIX_RULES"
TOKENS = "ZONEFIX_TOKENS"
ALLOW_ANONYMOUS = "ZONEFIX_ALLOW_ANONYMOUS"
CONNECTION_STRING = "APPLICATIONINSIGHTS_CONNECTION_STRING"

MIN_TOKEN_LENGTH = 32
_PATH_SAFE = re.compile(r"[A-Za-z0-9._~=-]+")
# Which of these the platform sets depends on the hosting plan. Core Tools sets none.
_AZURE_MARKERS = ("WEBSITE_SITE_NAME", "WEBSITE_INSTANCE_ID", "WEBSITE_POD_NAME")
_BOOLEANS = {
    **dict.fromkeys(("true", "1", "yes", "on"), True),
    **dict.fromkeys(("false", "0", "no", "off", ""), False),
}


class SettingsError(Exception):
    pass


class Settings(NamedTuple):
    policy: Policy
    tokens: tuple[str, ...]

    def __repr__(self) -> str:
        return f"Settings({len(self.tokens)} tokens)"


def read_settings(environment: Mapping[str, str]) -> Settings:
    settings = Settings(read_policy(environment), read_tokens(environment))
    anonymous = _boolean(environment, ALLOW_ANONYMOUS)
    if not settings.tokens and not anonymous and any(map(environment.get, _AZURE_MARKERS)):
        raise SettingsError(f"{TOKENS} is empty; on Azure set it, or else set {ALLOW_ANONYMOUS}=true")
    return settings


def read_policy(environment: Mapping[str, str]) -> Policy:
    try:
        return Policy(parse_modes(_value(environment, RULES)), dry_run=_boolean(environment, DRY_RUN))
    except PolicyError as error:
        raise SettingsError(f"{RULES}: {error}") from None


def read_tokens(environment: Mapping[str, str]) -> tuple[str, ...]:
    tokens = tuple(filter(None, map(str.strip, _value(environment, TOKENS).split(","))))
    for place, token in enumerate(tokens, 1):
        if len(token) < MIN_TOKEN_LENGTH:
            raise SettingsError(f"{TOKENS}: token {place} is shorter than {MIN_TOKEN_LENGTH} characters")
        if not _PATH_SAFE.fullmatch(token):
            raise SettingsError(f"{TOKENS}: token {place} goes in a URL, so use only letters, digits and ._~=-")
    return tokens


def _value(environment: Mapping[str, str], name: str) -> str:
    value = environment.get(name, "").strip()
    # The platform passes on a reference that it can't resolve, which would make a guessable token.
    if "@microsoft.keyvault(" in value.lower():
        raise SettingsError(f"{name} is an unresolved Key Vault reference; check the app's access to the vault")
    return value


def _boolean(environment: Mapping[str, str], name: str) -> bool:
    value = _value(environment, name)
    if value.lower() not in _BOOLEANS:
        raise SettingsError(f"{name} must be true or false, not {quote(value[:16])}")
    return _BOOLEANS[value.lower()]
