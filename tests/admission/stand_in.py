"""An HTTPS server that stands where the webhook would, to count calls or to misbehave."""

import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from tools.control_plane import Certificates
from tools.local_webhook import register, unregister
from zonefix_core.policy import Endpoint
from zonefix_function.handlers import Webhook


@contextmanager
def stand_in(plane, settings=None, *flags):
    """The real handlers, registered. `calls` lists their requests; `behaviour` may be a status, or "hang"."""
    state = SimpleNamespace(calls=[], behaviour=None, webhook=Webhook(settings or {}), only_for="")
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            state.calls.append(json.loads(body)["request"])
            behaviour = state.behaviour if state.only_for in self.headers["User-Agent"] else None
            if behaviour == "hang":
                finished.wait(60)
                return
            reply = state.webhook.review(Endpoint(self.path.split("?")[0].split("/")[1]), "", body)
            self.send_response(behaviour or reply.status)
            self.send_header("Content-Type", reply.content_type)
            self.send_header("Content-Length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(reply.body)

        def log_message(self, *arguments):
            pass

    files = Certificates.issue(plane.folder / "stand-in")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files.cert, files.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        try:
            state.url, state.ca = f"https://127.0.0.1:{server.server_port}", files.ca
            register(plane, state.url, state.ca, settings or {}, *flags)
            yield state
        finally:
            finished.set()
            server.shutdown()
            unregister(plane)
