"""Where the API server is and who we are: from a kubeconfig, or from the pod that this process runs in."""

import os
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from nodetopo.model.base.errors import InputError, printable
from nodetopo.model.base.value import Value

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class NoCredentialsError(InputError):
    """There is no kubeconfig, and this is not a pod."""


class Credentials(Value, frozen=True):
    server: str
    namespace: str = "default"
    authority: str = ""  # PEM; empty for the system's
    verify: bool = True
    server_name: str = ""
    proxy: str = ""
    client_identity: str = ""  # PEM certificate and key
    authorization: str = ""
    rotates: bool = False  # cheap to read again, and expected to change

    def __repr__(self) -> str:
        return f"Credentials({self.server!r})"


def in_pod() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST"))


def load_credentials(kubeconfig: str = "", context: str = "") -> Credentials:
    """In kubectl's order: the flag, KUBECONFIG, ~/.kube/config, the pod's service account."""
    if kubeconfig and not Path(kubeconfig).exists():
        raise InputError(f"the kubeconfig {kubeconfig} does not exist")
    named = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [path for each in named.split(os.pathsep) if each and (path := _expand(each)).is_file()]
    if paths:
        return _from_kubeconfig(os.pathsep.join(map(str, paths)), context)
    if in_pod():
        return _from_service_account()
    raise NoCredentialsError(f"no cluster to talk to: {named} does not exist; pass --kubeconfig or set KUBECONFIG")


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
    """`authority` and `identity` are PEM text."""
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


def _expand(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - unlike Path's, it copes with a user who has no home


def _from_service_account() -> Credentials:
    address = host_port(os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443"))
    try:
        return Credentials(
            server=f"https://{address}",
            namespace=(SERVICE_ACCOUNT / "namespace").read_text().strip(),
            authority=(SERVICE_ACCOUNT / "ca.crt").read_text(),
            authorization=read_token(SERVICE_ACCOUNT / "token"),
            rotates=True,
        )
    except OSError as error:
        raise NoCredentialsError(f"the pod has no service account token: {error}") from None


def _from_kubeconfig(paths: str, context: str) -> Credentials:
    # Importing `kubernetes` keeps some 20 MiB for good, so a child does it and ends.
    command = [sys.executable, "-P", "-m", "nodetopo.kube.kubeconfig", paths, context]
    answer = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
    try:
        loaded = msgspec.json.decode(answer, type=Credentials | str)
    except ValueError:
        loaded = "its loader gave no answer"
    if not isinstance(loaded, Credentials):
        raise InputError(printable(f"cannot use the kubeconfig {paths}: {loaded}"))
    return loaded
