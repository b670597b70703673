"""The web page's files and the OpenAPI document. They hold no data, so they need no token."""

from importlib.resources import files
from pathlib import PurePath
from typing import NamedTuple

from aiohttp import web

# Nothing is inline and nothing comes from elsewhere, so a name or a message can never run as a script.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = {"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer"}
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".json": "application/json",
}


class Content(NamedTuple):
    body: bytes
    type: str


def add_routes(app: web.Application) -> frozenset[str]:
    """Serve the page's files, and return their paths."""
    contents = static_files()

    async def send(request: web.Request) -> web.Response:
        file = contents[request.path]
        return web.Response(body=file.body, headers={"Content-Type": file.type})

    for path in contents:
        app.router.add_get(path, send)
    return frozenset(contents)


def static_files() -> dict[str, Content]:
    """The page's files by path. All are read at the start, so no request ever names a file on disk."""
    found, folders = {}, [("", files("nodetopo.aggregator") / "web")]
    for prefix, folder in folders:
        for entry in folder.iterdir() if folder.is_dir() else ():
            path = f"{prefix}/{entry.name}"
            if entry.is_dir():
                folders.append((path, entry))
            elif kind := _TYPES.get(PurePath(path).suffix):
                found[path] = Content(entry.read_bytes(), f"{kind}; charset=utf-8")
    if "/index.html" in found:
        found["/"] = found["/index.html"]
    return found
