"""How long `serve` keeps a connection. The limit under test is short, and the other outlasts the test."""

import http.client
import socket
import threading
import time
from contextlib import contextmanager

import pytest
import uvicorn

from tests.reviews import TOKEN
from tools.processes import wait_for
from zonefix_cli import server
from zonefix_function.handlers import Webhook

SHORT, LONG = 0.2, 600
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"


def unfinished_post(token):
    return f"POST /mutate/{token} HTTP/1.1\r\nHost: a\r\nContent-Length: 100000\r\n\r\n{{".encode()


@pytest.fixture
def serve(monkeypatch):
    @contextmanager
    def serving(idle, request):
        monkeypatch.setattr(server, "IDLE_SECONDS", idle)
        monkeypatch.setattr(server, "REQUEST_SECONDS", request)
        running = uvicorn.Server(server.configure(Webhook({"ZONEFIX_TOKENS": TOKEN}), None, None))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=running.run, args=[[listener]])
            thread.start()
            try:
                wait_for(lambda: running.started, "the server")
                yield listener.getsockname()
            finally:
                running.should_exit = True
                thread.join()

    return serving


def wait_until_dropped(address, first, trickle):
    def is_dropped():
        try:
            connection.sendall(trickle)
            return connection.recv(65536) == b""
        except TimeoutError:
            return False
        except ConnectionError:
            return True

    with socket.create_connection(address) as connection:
        connection.settimeout(0.01)
        connection.sendall(first)
        return wait_for(is_dropped, "the server to drop the connection", timeout=30)


@pytest.mark.parametrize(("first", "trickle"), [(b"", b""), (HEALTH, b""), (HEALTH, b"\r\n")])
def test_an_idle_connection_is_dropped(serve, first, trickle):
    with serve(idle=SHORT, request=LONG) as address:
        assert wait_until_dropped(address, first, trickle)


@pytest.mark.parametrize(
    ("first", "trickle"),
    [
        (b"POST /mut", b""),
        (HEALTH + b"POST /mutate HTTP/1.1\r\nSlow: ", b"x"),
        (unfinished_post(TOKEN), b""),
        (unfinished_post(TOKEN), b" "),
        (unfinished_post("wrong"), b" "),
    ],
    ids=["half a line", "slow headers", "half a body", "slow body", "slow body after a 401"],
)
def test_a_stalled_request_is_dropped(serve, first, trickle):
    with serve(idle=LONG, request=SHORT) as address:
        assert wait_until_dropped(address, first, trickle)


def test_a_connection_outlives_the_limit_for_one_request(serve):
    with serve(idle=LONG, request=SHORT) as address:
        connection = http.client.HTTPConnection(*address, timeout=60)
        connection.connect()
        for _ in range(2):
            time.sleep(2 * SHORT)
            connection.request("GET", "/healthz")
            assert connection.getresponse().read() == b"ok\n"
        connection.close()


def test_the_api_server_always_gives_up_first():
    assert server.IDLE_SECONDS > 90
    assert server.REQUEST_SECONDS >= 30
