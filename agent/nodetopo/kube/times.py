"""Times as API objects hold them."""

from datetime import UTC, datetime


def timestamp(unix: float) -> str:
    return datetime.fromtimestamp(unix, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def micro_timestamp(unix: float) -> str:
    return datetime.fromtimestamp(unix, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def unix_time(text: str | None) -> float | None:
    return datetime.fromisoformat(text).timestamp() if text else None
