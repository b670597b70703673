"""The kubelet's HTTPS port."""

import hashlib
import re
import ssl
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import urllib3

from nodetopo.kube.api import CONFIG_MAPS, Api, ApiError
from nodetopo.kube.credentials import client_context
from nodetopo.kube.transport import NETWORK_ERRORS, describe
from nodetopo.model.base.errors import InputError, UnavailableError, quoted

_LARGEST_REPLY = 16 << 20
_TLS_REMEDY = (
    "name its CA with --kubelet-ca-file or --kubelet-ca-configmap, or skip the check with --kubelet-insecure-tls"
)
# What a kubelet serves with when it is given nothing: a certificate that it asked the cluster for, or signed itself.
_OWN_CERTIFICATES = ("kubelet-server-current.pem", "kubelet.crt")
_CERTIFICATE = re.compile(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", re.DOTALL)


class KubeletStatusError(UnavailableError):
    """The kubelet answered, but not with 200."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class KubeletHttp:
    def __init__(
        self,
        context: ssl.SSLContext,
        authorization: Callable[[], str],
        pki: Path | None = None,
        identity: str = "",
        authority: Callable[[], str] | None = None,
    ) -> None:
        """A certificate that `context` refuses is trusted if the kubelet keeps the very same one in `pki`.

        It is trusted too if signed by the CAs that `authority` fetches. `identity` is the client certificate of
        `context`, if it has one.
        """
        self._authorization, self._pki, self._identity, self._authority = authorization, pki, identity, authority
        self._usual = self._pool = _pool(context)
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # the command warns, once

    def get(self, url: str, *, timeout: float) -> bytes:
        refusals = {}
        for pool in self._pools():
            try:
                body = self._get(pool, url, timeout)
            except urllib3.exceptions.SSLError as error:
                refusals[pool] = describe(error)
            except (*NETWORK_ERRORS, InputError) as error:
                raise UnavailableError(f"cannot read {url} from the kubelet: {describe(error)}") from None
            else:
                self._pool = pool
                return body
        raise UnavailableError(f"cannot verify the kubelet at {url}: {refusals[self._usual]}; {_TLS_REMEDY}")

    def _pools(self) -> Iterator[urllib3.PoolManager]:
        """Each way to trust the kubelet, beginning with the one that worked last."""
        yield from dict.fromkeys([self._pool, self._usual])
        for digest in filter(None, [_digest(self._pki / name) for name in _OWN_CERTIFICATES] if self._pki else []):
            # By its bytes alone: it may name no address and have expired, but no other server has its key.
            yield _pool(client_context(verify=False, identity=self._identity), digest)
        if self._authority:
            yield _pool(client_context(self._authority(), identity=self._identity))

    def _get(self, pool: urllib3.PoolManager, url: str, timeout: float) -> bytes:
        authorization = self._authorization()
        headers = {"Authorization": authorization} if authorization else {}
        response = pool.request("GET", url, headers=headers, timeout=timeout, retries=False, preload_content=False)
        body = response.read(_LARGEST_REPLY + 1)
        if len(body) > _LARGEST_REPLY:
            response.close()
            raise InputError(f"the reply is larger than {_LARGEST_REPLY >> 20} MiB")
        response.drain_conn()
        if response.status != 200:
            cause = f"status {response.status}: {quoted(body.decode(errors='replace').strip(), 200)}"
            raise KubeletStatusError(response.status, f"cannot read {url} from the kubelet: {cause}")
        return body


def read_authorities(api: Api, namespace: str, name: str) -> str:
    """The certificates in a ConfigMap, under any keys. Raises UnavailableError."""
    try:
        config_map = msgspec.json.decode(api.request("GET", CONFIG_MAPS.path(name, namespace), timeout=5))
    except ApiError as error:
        raise ApiError(error.status, f"cannot read the kubelets' CA in {namespace}/{name}: {error}") from None
    if not (found := _CERTIFICATE.findall("\n".join(config_map.get("data", {}).values()))):
        raise UnavailableError(f"the ConfigMap {namespace}/{name} holds no certificate to verify the kubelet with")
    return "\n".join(found)


def _digest(path: Path) -> str:
    """The SHA-256 of the file's first certificate, which its CA or its key may follow; "" if there is none."""
    try:
        if path.is_symlink() and path.readlink().is_absolute():  # by the host's path, which a pod does not have
            path = path.with_name(path.readlink().name)
        found = _CERTIFICATE.search(path.read_text(errors="replace"))
        return hashlib.sha256(ssl.PEM_cert_to_DER_cert(found[0])).hexdigest() if found else ""
    except (OSError, ValueError):
        return ""


def _pool(context: ssl.SSLContext, digest: str | None = None) -> urllib3.PoolManager:
    return urllib3.PoolManager(
        ssl_context=context,
        cert_reqs=context.verify_mode,
        assert_hostname=None if context.check_hostname else False,
        assert_fingerprint=digest,
        maxsize=2,
    )
