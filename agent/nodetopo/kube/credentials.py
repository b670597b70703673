"""The API server's address and the caller's credentials, which the `login` package loads."""

import os
import ssl
import tempfile
from pathlib import Path
from urllib.parse import quote

import msgspec

from nodetopo.model.base.errors import InputError
from nodetopo.model.base.value import Value

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class NoCredentialsError(InputError):
    """There is no kubeconfig, and this is not a pod."""


class Impersonation(Value, frozen=True):
    """Whom to act as, under the names that a kubeconfig gives these fields."""

    user: str = msgspec.field(default="", name="as")
    uid: str = msgspec.field(default="", name="as-uid")
    groups: tuple[str, ...] = msgspec.field(default=(), name="as-groups")
    extra: dict[str, tuple[str, ...]] = msgspec.field(default={}, name="as-user-extra")

    def overridden_by(self, other: "Impersonation") -> "Impersonation":
        return Impersonation(
            other.user or self.user, other.uid or self.uid, other.groups or self.groups, self.extra | other.extra
        )

    def checked(self) -> "Impersonation":
        if self != Impersonation() and not self.user.strip():
            raise InputError("to act as a group, a UID or with extras, name a user too, with --as")
        if not all(value.isprintable() for _, value in self.headers()):
            raise InputError("a name to act as holds a control character")
        return self

    def headers(self) -> list[tuple[str, str]]:
        named = [("User", self.user), ("Uid", self.uid), *(("Group", group) for group in self.groups)]
        named += [(f"Extra-{quote(key, safe='')}", value) for key, values in self.extra.items() for value in values]
        return [(f"Impersonate-{name}", value) for name, value in named if value]


class Credentials(Value, frozen=True):
    server: str
    namespace: str = "default"
    authority: str = ""  # PEM; empty for the system's
    verify: bool = True
    server_name: str = ""
    proxy: str = ""
    client_identity: str = ""  # PEM certificate and key
    authorization: str = ""
    impersonation: Impersonation = Impersonation()
    rotates: bool = False  # cheap to read again, and expected to change
    expires_at: float | None = None  # in Unix time

    def __post_init__(self) -> None:
        if not self.authorization.isprintable():  # sending it would fail with an error that quotes the token
            raise InputError("the token holds a line break or another control character")

    def __repr__(self) -> str:
        return f"Credentials({self.server!r})"


def in_pod() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST"))


def pod_namespace() -> str:
    """The namespace of the pod that this process runs in. Raises OSError."""
    return os.environ.get("POD_NAMESPACE") or (SERVICE_ACCOUNT / "namespace").read_text().strip()


def read_token(path: Path) -> str:
    """The Authorization header for the token in a file."""
    try:
        token = path.read_text(errors="replace").strip()
    except OSError as error:
        raise InputError(f"cannot read the token file {path}: {error.strerror}") from None
    if not (token and token.isascii() and token.isprintable()):
        raise InputError(f"the token file {path} does not hold one token")
    return f"Bearer {token}"


def client_context(authority: str = "", *, verify: bool = True, identity: str = "") -> ssl.SSLContext:
    """The TLS settings of a client. `authority` and `identity` are PEM text."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Not Python 3.13's strict X.509 checks, which refuse the CAs of some managed clusters. Like Go, trust any
    # certificate in `authority`, be it a root or not.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if not verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif authority:
            context.load_verify_locations(cadata=authority.encode("ascii", "ignore").decode())
        else:
            context.load_default_certs()
        if identity:
            with tempfile.NamedTemporaryFile("w") as file:  # OpenSSL reads keys from files only
                file.write(identity)
                file.flush()
                context.load_cert_chain(file.name)
    except (ssl.SSLError, ValueError) as error:
        raise InputError(f"a certificate or key is not valid PEM: {error}") from None
    except OSError as error:  # as in a pod with a read-only root
        raise InputError(f"a client certificate needs a writable temporary directory; set TMPDIR: {error}") from None
    return context


def host_port(host: str, port: int | str) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
