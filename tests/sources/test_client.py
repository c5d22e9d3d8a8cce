"""Reads survive a server that is busy or fails for a moment, and give up on one that has stalled."""

import time
from types import SimpleNamespace

import pytest

from tests.sources.scripted_server import cut_short, hang_up, page, reply, scripted, stall, trickle
from zonefix_cli.sources.cluster import retries
from zonefix_cli.sources.cluster.client import ApiError, Client, NoReplyError

PODS = "/api/v1/pods"


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between tries, which pass on the retries' clock alone."""
    taken = []
    monkeypatch.setattr(retries, "time", SimpleNamespace(sleep=taken.append, monotonic=lambda: sum(taken)))
    return taken


def names(kubeconfig):
    return [each["metadata"]["name"] for each in Client(kubeconfig, None).items(PODS)]


def test_a_list_that_expires_is_begun_again_and_keeps_no_deleted_object(tmp_path):
    script = (page("deleted", "a", then="1"), reply(410), page("a", then="2"), page("b"))
    with scripted(tmp_path, *script) as (kubeconfig, asked):
        assert names(kubeconfig) == ["a", "b"]
    assert ["continue" in path for path in asked] == [False, True, False, True]


def test_a_list_that_always_expires_is_given_up(tmp_path):
    script = [page("a", then="1"), reply(410)] * 4
    with scripted(tmp_path, *script) as (kubeconfig, _), pytest.raises(ApiError, match="scripted 410"):
        names(kubeconfig)


@pytest.mark.parametrize("answer", [page("a", then="same"), reply(200, {"items": []})])
def test_an_endless_or_nameless_list_is_refused(answer, tmp_path):
    with scripted(tmp_path, answer) as (kubeconfig, _), pytest.raises(NoReplyError, match="did not answer as"):
        names(kubeconfig)


@pytest.mark.parametrize("fault", [reply(500), reply(502), reply(503), reply(504), hang_up, cut_short])
def test_a_failure_between_pages_is_tried_again(fault, tmp_path, pauses):
    with scripted(tmp_path, page("a", then="1"), fault, fault, page("b")) as (kubeconfig, _):
        assert names(kubeconfig) == ["a", "b"]


def test_a_run_of_429s_is_waited_out_as_the_server_asks(tmp_path, pauses):
    with scripted(tmp_path, *[reply(429, Retry_After=5)] * 8, page("a")) as (kubeconfig, _):
        assert names(kubeconfig) == ["a"]
    assert pauses == [5] * 8


@pytest.mark.parametrize(
    "answer", [reply(500), reply(429), reply(429, Retry_After=3600), reply(429, Retry_After="soon")]
)
def test_a_server_that_never_recovers_is_given_up_within_a_minute(answer, tmp_path, pauses):
    with scripted(tmp_path, answer) as (kubeconfig, _), pytest.raises(ApiError, match="scripted"):
        names(kubeconfig)
    assert sum(pauses) < 55


def test_a_write_is_sent_once_and_tells_how_long_to_wait(tmp_path):
    with scripted(tmp_path, reply(429, Retry_After=7)) as (kubeconfig, asked):
        client = Client(kubeconfig, None)
        assert client.send("POST", PODS, {}).retry_after == 7
        with pytest.raises(ApiError) as refusal:
            client.request("POST", PODS, {})
    assert (refusal.value.retry_after, len(asked)) == (7, 2)


@pytest.mark.parametrize("answer", [stall, trickle])
def test_a_stalled_server_is_given_up(answer, tmp_path, monkeypatch):
    assert retries.PATIENCE_SECONDS < 55
    monkeypatch.setattr(retries, "PATIENCE_SECONDS", 1.0)
    with scripted(tmp_path, answer) as (kubeconfig, _):
        client = Client(kubeconfig, None)
        started = time.monotonic()
        with pytest.raises(NoReplyError, match="timed out"):
            client.items(PODS)
        assert time.monotonic() - started < 20
