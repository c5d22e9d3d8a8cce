import secrets
import socket
import sys
from subprocess import PIPE, Popen

from tools import processes
from tools.prepare import ROOT


def test_a_port_that_another_process_has_chosen_or_listens_on_is_passed_over(monkeypatch):
    script = "from tools.processes import free_port; print(free_port(), flush=True); input()"
    with (
        Popen([sys.executable, "-c", script], cwd=ROOT, stdin=PIPE, stdout=PIPE, text=True) as other,
        socket.create_server(("127.0.0.1", 0)) as server,
    ):
        taken = [int(other.stdout.readline()), server.getsockname()[1], processes.free_port()]
        offers, choose = list(taken), secrets.choice
        monkeypatch.setattr(secrets, "choice", lambda ports: offers.pop() if offers else choose(ports))
        assert processes.free_port() not in taken
        assert not offers
        other.communicate("\n")
