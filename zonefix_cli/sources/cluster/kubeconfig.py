"""Finding the cluster and the user that kubectl would choose. Nothing here runs a program or opens a connection."""

import os
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import (
    AfterValidator,
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from zonefix_cli.errors import CommandError
from zonefix_cli.sources.files.json_reader import looks_like_json, read_json
from zonefix_cli.sources.files.text import MIB, read_text
from zonefix_cli.sources.files.yaml_reader import read_yaml
from zonefix_core.documents import Json

_MAX_BYTES = 32 * MIB
_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def _beside_kubeconfig(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path)


# A relative path starts from the folder of the file that gives it.
_Path = Annotated[Path, AfterValidator(_beside_kubeconfig)]


class Fields(BaseModel):
    """A part of a kubeconfig, or of a plugin's reply. As in Go, a null or empty field is one that isn't set."""

    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"),
        coerce_numbers_to_str=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _without_unset(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value not in (None, "")}


class Extension(Fields):
    name: str = ""
    extension: Any = None


class ClusterEntry(Fields):
    """An entry of `clusters`: where the API server is, and how to trust it."""

    server: str
    certificate_authority: _Path | None = None
    certificate_authority_data: Base64Bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: list[Extension] = []

    def authority(self) -> bytes:
        """The certificates to trust, or nothing if the system's are to be."""
        return self.certificate_authority_data or read_named(self.certificate_authority, "certificate-authority")


class EnvVar(Fields):
    name: str
    value: str = ""


class ExecConfig(Fields):
    api_version: str = Field(alias="apiVersion")
    command: str
    args: list[str] = []
    env: list[EnvVar] = []
    install_hint: str = Field(default="", alias="installHint")
    interactive_mode: str = Field(default="", alias="interactiveMode")
    provide_cluster_info: bool = Field(default=False, alias="provideClusterInfo")
    # Not a field of the file, but the folder that holds it.
    folder: _Path = Field(default=Path(), validate_default=True)


class AuthProvider(Fields):
    name: str = ""
    config: Json = {}


class User(Fields):
    """An entry of `users`: the ways to log in, and whom to act as."""

    token: str = ""
    token_file: _Path | None = Field(default=None, alias="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: _Path | None = None
    client_certificate_data: Base64Bytes = b""
    client_key: _Path | None = None
    client_key_data: Base64Bytes = b""
    exec: ExecConfig | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = Field(default="", alias="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class _ContextEntry(Fields):
    cluster: str
    user: str = ""
    namespace: str = "default"


class ChosenContext(NamedTuple):
    name: str  # Empty inside a pod.
    namespace: str
    endpoint: ClusterEntry
    user: User


class _Entry(Fields):
    name: str
    cluster: Any = None
    context: Any = None
    user: Any = None


class _Document(Fields):
    current_context: str = ""
    clusters: list[_Entry] = []
    contexts: list[_Entry] = []
    users: list[_Entry] = []


_F = TypeVar("_F", bound=Fields)


class KubeconfigFiles:
    """The files of `--kubeconfig`, else of KUBECONFIG, else ~/.kube/config. The first to set something wins."""

    def __init__(self, given: str | None) -> None:
        self._is_given = bool(given)
        self._paths = given or os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
        paths = (Path(each).expanduser() for each in self._paths.split(os.pathsep) if each)
        self._documents = {path: _read_document(path) for path in dict.fromkeys(filter(os.path.exists, paths))}
        self.current_context = next(filter(None, (each.current_context for each in self._documents.values())), "")

    def context(self, name: str | None) -> ChosenContext:
        """The named context, else the current one. In a pod with no kubeconfig, the service account's."""
        if not any(each.contexts for each in self._documents.values()):
            if self._is_given or name or "KUBERNETES_SERVICE_HOST" not in os.environ:
                raise CommandError(f"no kubeconfig at {self._paths}; pass --kubeconfig, or run az aks get-credentials")
            return _in_cluster()
        if not (name := name or self.current_context):
            raise self._unusable("it has no current context; pass --context")
        entry = self._require("context", name, _ContextEntry)
        endpoint = self._require("cluster", entry.cluster, ClusterEntry)
        # Behind `kubectl proxy`, no user is needed.
        return ChosenContext(name, entry.namespace, endpoint, self._find("user", entry.user, User) or User())

    def cluster_name(self, context: str) -> str:
        return self._require("context", context, _ContextEntry).cluster

    def _require(self, kind: str, name: str, model: type[_F]) -> _F:
        if (found := self._find(kind, name, model)) is None:
            raise self._unusable(f"it has no {kind} named {name}")
        return found

    def _find(self, kind: str, name: str, model: type[_F]) -> _F | None:
        """The first file's entry of that name. Only this one is checked, so a fault in another stops nothing."""
        for path, document in self._documents.items():
            entries = [getattr(each, kind) for each in getattr(document, f"{kind}s") if each.name == name]
            if len(entries) > 1:
                raise self._unusable(f"it has more than one {kind} named {name}")
            if entries:
                try:
                    return model.model_validate(entries[0] or {}, context=path.absolute().parent)
                except ValidationError as error:
                    raise CommandError(f"{path}: can't use the {kind} {name}: {first_fault(error)}") from None
        return None

    def _unusable(self, cause: str) -> CommandError:
        return CommandError(f"{self._paths}: can't use this kubeconfig: {cause}")


def first_fault(error: ValidationError) -> str:
    """Names the field that is wrong, and never its value, which may be a secret."""
    fault = error.errors()[0]
    field = ".".join(map(str, fault["loc"])) or "its form"
    return f"{field} is {'missing' if fault['type'] == 'missing' else 'not valid'}"


def read_named(path: Path | None, field: str) -> bytes:
    """The file that a field names, or nothing if it names none."""
    try:
        return path.read_bytes() if path else b""
    except (OSError, ValueError) as error:
        # Not the path: people paste a key where its file's name belongs.
        problem = "does not exist" if isinstance(error, FileNotFoundError) else "can't be read"
        raise CommandError(f"the login's {field} names a file that {problem}") from None


def _read_document(path: Path) -> _Document:
    name = str(path)
    text = read_text(name, _MAX_BYTES)
    # Not split, so that files which were joined lead to the same cluster as with kubectl.
    documents = read_json(text, name) if looks_like_json(text) else read_yaml(text, name, split_joined=False)
    try:
        return _Document.model_validate(next((value for value, _ in documents), {}))
    except ValidationError as error:
        raise CommandError(f"{path}: this is not a kubeconfig: {first_fault(error)}") from None


def _in_cluster() -> ChosenContext:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT")
    try:
        namespace = (_SERVICE_ACCOUNT / "namespace").read_text().strip()
    except OSError:
        namespace = ""
    if not (host and port and namespace):
        raise CommandError("there is no kubeconfig, and this pod has no service account to log in with")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    endpoint = ClusterEntry.model_validate({"server": server, "certificate-authority": _SERVICE_ACCOUNT / "ca.crt"})
    return ChosenContext("", namespace, endpoint, User(tokenFile=_SERVICE_ACCOUNT / "token"))
