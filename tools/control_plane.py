"""A real etcd, API server, scheduler and controller manager on loopback. There are no kubelets."""

import json
import secrets
import ssl
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import trustme
import urllib3

from tools import toolchain
from tools.processes import free_port, is_listening, isolated_environment, running, wait_for

Json = dict[str, Any]
_IRREGULAR_PLURALS = {"StorageClass": "storageclasses", "PriorityClass": "priorityclasses"}
# What bears on workloads and their volumes. The node controller is left out: with no kubelets, it would mark
# every node unreachable.
_CONTROLLERS = (
    "clusterrole-aggregation-controller",
    "cronjob-controller",
    "daemonset-controller",
    "deployment-controller",
    "disruption-controller",
    "ephemeral-volume-controller",
    "garbage-collector-controller",
    "job-controller",
    "namespace-controller",
    "persistentvolume-attach-detach-controller",
    "persistentvolume-binder-controller",
    "persistentvolume-expander-controller",
    "persistentvolume-protection-controller",
    "persistentvolumeclaim-protection-controller",
    "pod-garbage-collector-controller",
    "replicaset-controller",
    "replicationcontroller-controller",
    "resourcequota-controller",
    "serviceaccount-controller",
    "statefulset-controller",
    "taint-eviction-controller",
    "volumeattributesclass-protection-controller",
)


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


@dataclass(frozen=True)
class Certificates:
    """A throwaway authority and one server certificate for loopback."""

    ca: Path
    cert: Path
    key: Path

    @classmethod
    def issue(cls, folder: Path, *names: str) -> "Certificates":
        folder.mkdir(parents=True, exist_ok=True)
        files = cls(folder / "ca.crt", folder / "tls.crt", folder / "tls.key")
        authority = trustme.CA()
        leaf = authority.issue_cert(*(names or ("127.0.0.1", "localhost")))
        authority.cert_pem.write_to_path(files.ca)
        leaf.cert_chain_pems[0].write_to_path(files.cert)
        leaf.private_key_pem.write_to_path(files.key)
        return files


def collection_path(obj: Json) -> str:
    """Where objects like this one are created. An object with no namespace is taken as cluster-scoped."""
    version = obj["apiVersion"]
    namespace = obj["metadata"].get("namespace")
    kind = obj["kind"]
    plural = _IRREGULAR_PLURALS.get(kind) or (kind[:-1] + "ies" if kind.endswith("y") else kind + "s").lower()
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural}"


def object_path(obj: Json) -> str:
    return f"{collection_path(obj)}/{obj['metadata']['name']}"


class ControlPlane:
    """An administrator's access to the local API server, independent of zonefix's own client."""

    def __init__(self, folder: Path, programs: Path, port: int) -> None:
        self.folder = folder
        self.programs = programs
        self.port = port
        self.url = f"https://127.0.0.1:{port}"
        self.token = secrets.token_hex(16)
        self.certificates = Certificates.issue(folder)
        self.kubeconfig = self.write_kubeconfig("admin", {"token": self.token})
        self._pool = urllib3.HTTPSConnectionPool(
            "127.0.0.1",
            port,
            ssl_context=ssl.create_default_context(cafile=self.certificates.ca),
            maxsize=64,
            retries=False,
            timeout=60,
        )

    def write_kubeconfig(self, name: str, user: Json, server: str | None = None) -> Path:
        cluster = {"server": server or self.url, "certificate-authority": str(self.certificates.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": name}}],
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def send(self, method: str, path: str, body: object = None) -> urllib3.BaseHTTPResponse:
        """One request. A PATCH is a merge patch, or a JSON patch if `body` is a list."""
        content_type = "application/json"
        if method == "PATCH":
            content_type = f"application/{'json' if isinstance(body, list) else 'merge'}-patch+json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        encoded = None if body is None else json.dumps(body).encode()
        return self._pool.request(method, path, body=encoded, headers=headers)

    def request(self, method: str, path: str, body: object = None) -> Json:
        response = self.send(method, path, body)
        if response.status >= 300:
            raise ApiError(response.status, response.data.decode())
        reply: Json = response.json()
        return reply

    def create(self, obj: Json, *, dry_run: bool = False) -> Json:
        return self.request("POST", collection_path(obj) + ("?dryRun=All" if dry_run else ""), obj)

    def get(self, obj: Json) -> Json:
        return self.request("GET", object_path(obj))

    def patch(self, obj: Json, patch: object, subresource: str = "") -> Json:
        return self.request("PATCH", f"{object_path(obj)}/{subresource}".rstrip("/"), patch)

    def delete(self, obj: Json) -> None:
        # With no kubelet to confirm it, a scheduled pod goes only if it has no grace period.
        self.request("DELETE", object_path(obj), {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})

    def exists(self, obj: Json) -> bool:
        return self.send("GET", object_path(obj)).status == 200

    def kubectl(self, *arguments: str | Path, stdin: str | None = None) -> str:
        command = [self.programs / "kubectl", "--cache-dir", self.folder / "kubectl-cache", *arguments]
        environment = isolated_environment({"KUBECONFIG": str(self.kubeconfig)})
        done = subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True, timeout=120)
        if done.returncode:
            raise RuntimeError(f"kubectl {arguments[0]} failed: {done.stderr}")
        return done.stdout

    def is_ready(self) -> bool:
        return is_listening(self.port) and self.send("GET", "/readyz").status == 200


@contextmanager
def control_plane(
    *,
    scheduler: bool = True,
    controllers: bool = True,
    api_flags: Sequence[str] = (),
    controller_flags: Sequence[str] = (),
    more_controllers: Sequence[str] = (),
) -> Iterator[ControlPlane]:
    """A control plane for the length of a `with` block.

    `more_controllers` names controllers to run besides the usual ones, or with a leading "-", ones to leave out.
    """
    programs = toolchain.programs("control-plane")
    wanted = {
        "etcd": True,
        "kube-apiserver": True,
        "kube-scheduler": scheduler,
        "kube-controller-manager": controllers,
    }
    if missing := [name for name, needed in wanted.items() if needed and not (programs / name).exists()]:
        raise toolchain.ToolchainError(f"{programs} lacks {', '.join(missing)}; unset KUBEBUILDER_ASSETS to fetch them")

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="zonefix-plane-")))
        plane = ControlPlane(folder, programs, free_port())

        def start(name: str, flags: Sequence[str], ready: Any = lambda: True) -> None:
            stack.enter_context(running([programs / name, *flags], folder / f"{name}.log", ready))

        etcd_port = free_port()
        start("etcd", _etcd_flags(folder, etcd_port), lambda: is_listening(etcd_port))
        start("kube-apiserver", [*_api_flags(plane, etcd_port), *api_flags], plane.is_ready)
        client = [f"--kubeconfig={plane.kubeconfig}", "--secure-port=0", "--leader-elect=false"]
        client += ["--kube-api-qps=500", "--kube-api-burst=500"]
        if scheduler:
            start("kube-scheduler", client)
        if controllers:
            names = ",".join([*more_controllers, *_CONTROLLERS])  # The first mention of a controller decides.
            flags = [f"--controllers={names}", f"--flex-volume-plugin-dir={folder}/flex", *controller_flags]
            first_work = "/api/v1/namespaces/default/serviceaccounts/default"
            start("kube-controller-manager", client + flags, lambda: plane.send("GET", first_work).status == 200)
        wait_for(lambda: plane.send("GET", "/api/v1/namespaces/default").status == 200, "the default namespace")
        yield plane


def _etcd_flags(folder: Path, port: int) -> list[str]:
    clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
    return [
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
        "--unsafe-no-fsync",
        # A lone member still waits for an election, by default for up to a second.
        "--heartbeat-interval=50",
        "--election-timeout=250",
    ]


def _api_flags(plane: ControlPlane, etcd_port: int) -> list[str]:
    tokens = plane.folder / "tokens.csv"
    tokens.write_text(f"{plane.token},admin,admin,system:masters\n")
    files = plane.certificates
    return [
        f"--etcd-servers=http://127.0.0.1:{etcd_port}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={plane.port}",
        "--endpoint-reconciler-type=none",  # The default refuses a loopback address.
        f"--tls-cert-file={files.cert}",
        f"--tls-private-key-file={files.key}",
        f"--token-auth-file={tokens}",
        "--authorization-mode=RBAC",
        f"--service-account-issuer={plane.url}",
        f"--service-account-key-file={files.key}",
        f"--service-account-signing-key-file={files.key}",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--allow-privileged",
        # Beta, and so off, until Kubernetes 1.36.
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        # Both wait for things that only a kubelet or a later controller would supply.
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    ]
