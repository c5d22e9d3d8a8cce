"""The relay's own nginx configuration, run on loopback with a DNS server that knows only its upstream."""

import os
import socketserver
import struct
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import urllib3

from tools import toolchain
from tools.control_plane import Certificates
from tools.prepare import ROOT
from tools.processes import free_port, is_listening, running, wait_for

UPSTREAM = "app.example"
SERVICE = "relay.zonefix.svc"


class Relay(NamedTuple):
    port: int
    folder: Path

    @property
    def log(self):
        return (self.folder / "nginx.log").read_text()

    def request(self, method, path, body=None):
        ca = self.folder / "tls/ca.crt"
        with urllib3.HTTPSConnectionPool("127.0.0.1", self.port, ca_certs=ca, server_hostname=SERVICE) as pool:
            return pool.request(method, path, body=body, retries=False, timeout=30)


class _Loopback(socketserver.BaseRequestHandler):
    def handle(self):
        query, sender = self.request
        header = query[:2] + struct.pack(">5H", 0x8180, 1, 1, 0, 0)
        answer = struct.pack(">3HIH4B", 0xC00C, 1, 1, 60, 4, 127, 0, 0, 1)
        sender.sendto(header + query[12:] + answer, self.client_address)


@contextmanager
def _resolver():
    with socketserver.UDPServer(("127.0.0.1", 0), _Loopback) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@contextmanager
def relaying(folder, upstream_port, trusted):
    relay = Relay(free_port(), folder)
    Certificates.issue(folder / "tls", SERVICE, "127.0.0.1")
    with _resolver() as resolver:
        text = (ROOT / "relay/nginx.conf.template").read_text()
        for in_the_pod, here in {
            "/tmp/": f"{folder}/",
            "/etc/relay/": f"{folder}/",
            "/etc/ssl/certs/ca-certificates.crt": str(trusted),
            "listen 8443": f"listen 127.0.0.1:{relay.port}",
            ":443 ": f":{upstream_port} ",
            "${UPSTREAM}": UPSTREAM,
            "${NGINX_LOCAL_RESOLVERS}": resolver,
        }.items():
            assert in_the_pod in text
            text = text.replace(in_the_pod, here)
        (folder / "nginx.conf").write_text(text)

        # As root, nginx would hand its worker to a user who can't read this folder.
        options = "daemon off;" + (" user root;" if os.geteuid() == 0 else "")
        command = [toolchain.programs("nginx") / "nginx", "-e", "stderr", "-c", folder / "nginx.conf", "-g", options]
        with running(command, folder / "nginx.log", lambda: is_listening(relay.port)) as master:
            try:
                wait_for(lambda: relay.request("GET", "/healthz") and "upstream=127" in relay.log, "the lookup")
                yield relay
            finally:
                master.terminate()  # Killing it would leave its worker behind.
                master.wait()
