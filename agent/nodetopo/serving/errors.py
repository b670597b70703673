"""The failures that have an HTTP status of their own. An InputError is 400, and any other UnavailableError 503."""

from collections.abc import Mapping
from http import HTTPStatus

from nodetopo.model.base.errors import UnavailableError


class StatusError(UnavailableError):
    def __init__(self, status: HTTPStatus, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


class NotFoundError(StatusError):
    """There is no such route or object."""

    def __init__(self, message: str) -> None:
        super().__init__(HTTPStatus.NOT_FOUND, message)


class BusyError(StatusError):
    """The server has too much to do, and the same request may work in a moment."""

    def __init__(self) -> None:
        super().__init__(HTTPStatus.TOO_MANY_REQUESTS, "too many requests", {"Retry-After": "1"})
