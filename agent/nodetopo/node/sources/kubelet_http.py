"""The kubelet's HTTPS port."""

import ssl
from collections.abc import Callable
from pathlib import Path

import urllib3

from nodetopo.kube.client import NETWORK_ERRORS, describe
from nodetopo.kube.credentials import client_context
from nodetopo.model.base.errors import InputError, UnavailableError, quoted

_LARGEST_REPLY = 16 << 20
_TLS_REMEDY = "name its CA with --kubelet-ca-file, or skip the check with --kubelet-insecure-tls"


class KubeletHttp:
    def __init__(
        self, context: ssl.SSLContext, authorization: Callable[[], str], self_signed: Path | None = None
    ) -> None:
        """`self_signed` is where the kubelet keeps the certificate that it makes when it is given none."""
        self._authorization, self._self_signed = authorization, self_signed
        self._usual = self._pool = _pool(context)
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # the command warns, once

    def get(self, url: str, *, timeout: float) -> bytes:
        pool = self._pool  # which another thread may change meanwhile
        try:
            try:
                return self._get(pool, url, timeout)
            except urllib3.exceptions.SSLError:
                pool = self._pool = self._other_than(pool)
                return self._get(pool, url, timeout)
        except urllib3.exceptions.SSLError as error:
            raise UnavailableError(f"cannot verify the kubelet at {url}: {describe(error)}; {_TLS_REMEDY}") from None
        except (*NETWORK_ERRORS, InputError) as error:
            raise UnavailableError(f"cannot read {url} from the kubelet: {describe(error)}") from None

    def _other_than(self, pool: urllib3.PoolManager) -> urllib3.PoolManager:
        if pool is not self._usual or not self._self_signed:
            return self._usual
        try:
            context = client_context(self._self_signed.read_text(errors="replace"))
        except (OSError, InputError):
            return self._usual
        context.check_hostname = False  # it names no address, and no other server has its key
        return _pool(context)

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
            raise InputError(f"status {response.status}: {quoted(body.decode(errors='replace').strip(), 200)}")
        return body


def _pool(context: ssl.SSLContext) -> urllib3.PoolManager:
    check_name = None if context.check_hostname else False
    return urllib3.PoolManager(
        ssl_context=context, cert_reqs=context.verify_mode, assert_hostname=check_name, maxsize=2
    )
