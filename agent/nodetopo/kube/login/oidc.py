"""A kubeconfig's `oidc` auth-provider, refreshed as kubectl refreshes it.

The `kubernetes` package does not verify an issuer that has no CA of its own, demands a client secret and a new refresh
token, and rewrites the kubeconfig without kubectl's lock.
"""

import base64
import contextlib
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote_plus, urlencode

import msgspec
import urllib3
import yaml
from msgspec.structs import replace

from nodetopo.kube.credentials import Credentials
from nodetopo.kube.login.entries import Entry, read_kubeconfig, required_entry
from nodetopo.kube.transport import NETWORK_ERRORS, describe, open_pool
from nodetopo.model.base.errors import InputError

_EARLY_SECONDS = 10  # before its expiry, a token is replaced
_ISSUER_SECONDS = 10
_LOCK_SECONDS = 10
_REDIRECTS_ONLY = urllib3.Retry(connect=0, read=0, other=0, redirect=5)


class _Settings(msgspec.Struct, frozen=True, rename="kebab"):
    idp_issuer_url: str = ""
    client_id: str = ""
    client_secret: str = ""
    id_token: str = ""
    refresh_token: str = ""
    idp_certificate_authority: str = ""
    idp_certificate_authority_data: str = ""


class _Provider(msgspec.Struct, frozen=True):
    name: str
    config: _Settings | None = None


class _Claims(msgspec.Struct, frozen=True):
    exp: float = 0


class _Discovery(msgspec.Struct, frozen=True):
    token_endpoint: str


class _Grant(msgspec.Struct, frozen=True):
    id_token: str = ""
    refresh_token: str = ""
    error: str = ""


def logged_in(credentials: Credentials, user: Entry) -> Credentials:
    """`credentials` with the user's ID token. New tokens are saved in the kubeconfig. Raises InputError."""
    token = _settings(user).id_token
    if _expiry(token) < time.time():
        token = _refreshed(user)
    return replace(credentials, authorization=f"Bearer {token}", expires_at=_expiry(token))


def _settings(user: Entry) -> _Settings:
    provider = msgspec.convert(user.fields.get("auth-provider"), _Provider)
    if provider.name != "oidc":
        raise InputError(f"the auth-provider {provider.name} is gone from kubectl too; use an exec plugin")
    return provider.config or _Settings()


def _expiry(token: str) -> float:
    if not token:
        return 0
    try:
        _, claims, _ = token.split(".")
        return msgspec.json.decode(base64.urlsafe_b64decode(f"{claims}=="), type=_Claims).exp - _EARLY_SECONDS
    except ValueError:
        raise InputError("the id-token is not a JWT") from None


def _refreshed(user: Entry) -> str:
    """A new ID token. A refresh token may work only once, so it is spent only if its successor can be saved."""
    file = user.file.resolve()
    with _locked(user.file), tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        content = read_kubeconfig(file)
        user = required_entry({file: content}, "user", user.name)
        settings = _settings(user)
        if _expiry(settings.id_token) > time.time():  # another command has just done it
            return settings.id_token
        grant = _ask_issuer(settings)
        issued = {"id-token": grant.id_token, "refresh-token": grant.refresh_token}
        user.fields["auth-provider"]["config"].update({key: token for key, token in issued.items() if token})
        (draft := Path(scratch, file.name)).write_text(yaml.safe_dump(content, sort_keys=False))
        shutil.copymode(file, draft)
        with contextlib.suppress(PermissionError):  # under sudo, the file must stay its owner's
            shutil.chown(draft, file.stat().st_uid, file.stat().st_gid)
        draft.replace(file)
    if not grant.id_token:
        raise InputError(f"the OIDC issuer {settings.idp_issuer_url} gave no id_token; log in with the scope openid")
    return grant.id_token


@contextlib.contextmanager
def _locked(kubeconfig: Path) -> Iterator[None]:
    lock, deadline = Path(f"{kubeconfig}.lock"), time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            lock.touch(0o600, exist_ok=False)
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise InputError(f"its id-token has expired, and {lock} is in the way of saving a new one") from None
            time.sleep(0.05)
        except OSError as error:
            raise InputError(f"its id-token has expired, and a new one could not be saved: {error}") from None
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _ask_issuer(settings: _Settings) -> _Grant:
    issuer = settings.idp_issuer_url.rstrip("/")
    if not (settings.refresh_token and issuer):
        raise InputError("its id-token has expired, and there is no refresh-token and idp-issuer-url; log in again")
    authority = base64.b64decode(settings.idp_certificate_authority_data).decode(errors="replace")
    if not authority and settings.idp_certificate_authority:
        authority = Path(settings.idp_certificate_authority).read_text(errors="replace")

    def ask(url: str, form: dict[str, str] | None = None, **headers: str) -> urllib3.BaseHTTPResponse:
        pool = open_pool(Credentials(url, authority=authority))
        if not form:
            return pool.request("GET", url, timeout=_ISSUER_SECONDS, retries=_REDIRECTS_ONLY)
        headers |= {"Content-Type": "application/x-www-form-urlencoded"}
        return pool.request("POST", url, body=urlencode(form), headers=headers, timeout=_ISSUER_SECONDS, retries=False)

    form = {"grant_type": "refresh_token", "refresh_token": settings.refresh_token}
    client = {"client_id": settings.client_id} | (
        {"client_secret": settings.client_secret} if settings.client_secret else {}
    )
    basic = urllib3.make_headers(basic_auth=f"{quote_plus(settings.client_id)}:{quote_plus(settings.client_secret)}")
    try:
        url = msgspec.json.decode(
            ask(f"{issuer}/.well-known/openid-configuration").data, type=_Discovery
        ).token_endpoint
        # An issuer wants the client named either in a header or in the form, and does not say which.
        if (answer := ask(url, form, **basic)).status != 200:
            answer = ask(url, form | client)
        grant = msgspec.json.decode(answer.data, type=_Grant)
    except (*NETWORK_ERRORS, msgspec.MsgspecError) as error:
        raise InputError(f"cannot refresh its id-token at {issuer}: {describe(error)}") from None
    if answer.status != 200:
        raise InputError(f"{issuer} refused its refresh-token with {grant.error or answer.status}; log in again")
    return grant
