"""The HTTP interface. Nothing is served without the token, or to a foreign host or origin."""

import asyncio
import ipaddress
import json
import secrets
import socket
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files as package_files
from pathlib import PurePath
from typing import Any, TypeVar
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from abduce.consult.report import gathered
from abduce.shell import filing, transcripts
from abduce.support.errors import AbduceError
from abduce.support.result import json_line
from abduce.web import answers, guide, network
from abduce.web.answers import Json
from abduce.web.cases import MOST_OPEN, Cases, ServedCase

LARGEST_BODY = 2**20
_QUICK = 0.03
"""Seconds for which a request runs before the next one starts beside it."""

_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}
_STATUS = {"no-token": 401, "foreign": 403, "unknown-case": 404, "too-long": 413}

Done = TypeVar("Done")


def application(cases: Cases, token: str, host: str) -> Starlette:
    threads, lane = ThreadPoolExecutor(MOST_OPEN), asyncio.Lock()
    turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run_in_threadpool(work: Callable[..., Done], *arguments: Any) -> Done:
        """In order of arrival, as competing threads slow each other. Slow work gives way."""
        async with lane:
            done = asyncio.wrap_future(threads.submit(work, *arguments))
            await asyncio.wait([done], timeout=_QUICK)
        return await done

    def on_case(
        path: str, work: Callable[[ServedCase, Json], Json | Response], method: str = "GET"
    ) -> Route:
        """The work runs in a thread, so that a slow question holds up nobody else."""

        async def endpoint(request: Request) -> Response:
            name = request.path_params["case"]
            asked = _parsed(await _body(request)) if method == "POST" else {**request.query_params}

            def run() -> Response:
                with cases.using(name) as case:
                    done = work(case, asked)
                    return done if isinstance(done, Response) else _json(done)

            # Those who wait for a busy case do so here, where they take up no thread.
            async with turns.setdefault(name, asyncio.Lock()):
                return await run_in_threadpool(run)

        return Route("/api/cases/{case}" + path, endpoint, methods=[method])

    async def page(request: Request) -> Response:
        text = (package_files("abduce.web") / "static" / "index.html").read_text("utf-8")
        text = text.replace("{shelf}", cases.folder.name)
        return HTMLResponse(text.replace("{static}", f"/static/{token}"))

    async def new_case(request: Request) -> Response:
        return _json({"case": await run_in_threadpool(cases.new)})

    async def upload(request: Request) -> Response:
        return _json({"case": await run_in_threadpool(cases.new, await _body(request))})

    return Starlette(
        routes=[
            Route("/", page),
            Mount(f"/static/{token}", StaticFiles(packages=[("abduce.web", "static")])),
            Route("/api/cases", new_case, methods=["POST"]),
            Route("/api/uploads", upload, methods=["POST"]),
            on_case("", _command, "POST"),
            on_case("/status", _status),
            on_case("/guide", guide.guide),
            on_case("/guide", answers.act, "POST"),
            on_case("/why", guide.why, "POST"),
            on_case("/search", answers.search),
            on_case("/network", network.picture, "POST"),
            on_case("/account", network.explained, "POST"),
            on_case("/variables", network.index),
            on_case("/consultation", _consultation),
            on_case("/report", _report),
        ],
        middleware=[Middleware(_Guard, token=token, host=host)],
        exception_handlers={
            AbduceError: lambda request, error: _refusal(error),
            ClientDisconnect: lambda request, error: Response(status_code=400),
        },
    )


def _command(case: ServedCase, asked: Json) -> Json:
    if not isinstance(line := asked.get("command"), str):
        raise AbduceError("bad-request", 'the body must be like {"command": "diagnose"}')
    exchange = case.execute(line)
    text = {"text": transcripts.output_of(exchange)} if asked.get("text") else {}
    return {**_without_folders(exchange.to_json()), **text}


def _without_folders(data: Any) -> Any:
    """A result that cites a line of the knowledge base must not tell where the server keeps it."""
    if isinstance(data, list):
        return list(map(_without_folders, data))
    if not isinstance(data, dict):
        return data
    # Findings on variables that are called `file` and `line` have the same keys.
    is_cited = isinstance(data.get("file"), str) and isinstance(data.get("line", ""), int | None)
    cited = {"file": PurePath(data["file"]).name} if is_cited else {}
    return {key: _without_folders(each) for key, each in data.items()} | cited


def _status(case: ServedCase, asked: Json) -> Json:
    """What a page polls, to learn whether it is out of date."""
    knowledge = case.knowledge
    return {
        "title": knowledge.network.name or knowledge.path.stem,
        "version": knowledge.version,
        "revision": zlib.crc32(ascii(case.lines).encode()),
        "mistakes": knowledge.mistakes or None,
        "cautions": case.cautions,
    }


def _consultation(case: ServedCase, asked: Json) -> Response:
    """It replays beside the knowledge base, and does not tell where the server keeps that."""
    steps = filing.recorded(case.session, case.knowledge.path.parent)
    return _download(transcripts.written(steps), "case.consult", "text/plain")


def _report(case: ServedCase, asked: Json) -> Response:
    notes = filing.comments(case.session)
    report = gathered(case.session.consultation.case, "report.html", notes=notes)
    return _download(report.document(".html"), "report.html", "text/html")


class _Guard:
    def __init__(self, app: ASGIApp, token: str, host: str) -> None:
        self.app, self.token, self.host = app, token, host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Request(scope))
        await (_refusal(refusal) if refusal else self.app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> AbduceError | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "")
        if not self._is_ours(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
            return AbduceError("foreign", "this request names another host, or comes from one")
        shown = [headers.get("authorization", "").removeprefix("Bearer ")]
        # A browser sends no header for the page or its files, so their addresses hold the token.
        if path == "/":
            shown.append(request.query_params.get("token", ""))
        elif path.startswith("/static/"):
            shown.append(path.split("/")[2])
        if any(secrets.compare_digest(each.encode(), self.token.encode()) for each in shown):
            return None
        remedy = "open the whole address that `abduce serve` printed"
        return AbduceError("no-token", "the token is missing, or is an earlier server's", remedy)

    def _is_ours(self, header: str) -> bool:
        """Any other name could be made to point here by whoever owns it."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        if name in ("localhost", "127.0.0.1", "::1", self.host.lower()):
            return True
        if self.host not in ("0.0.0.0", "::"):
            return False
        try:
            return bool(ipaddress.ip_address(name))
        except ValueError:
            return name.removesuffix(".local") == socket.gethostname().lower()


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > LARGEST_BODY:
            raise AbduceError("too-long", f"a request is limited to {LARGEST_BODY // 2**20} MB")
    return bytes(body)


def _parsed(body: bytes) -> Json:
    try:
        asked = json.loads(body)
    except (ValueError, RecursionError):
        asked = None
    if not isinstance(asked, dict):
        raise AbduceError("bad-request", "the body must be a JSON object")
    return asked


def _json(data: Json, status: int = 200) -> Response:
    return Response(json_line(data), status, media_type="application/json")


def _refusal(error: Exception) -> Response:
    assert isinstance(error, AbduceError)
    return _json({"error": error.to_json()}, _STATUS.get(error.code, 400))


def _download(text: str, name: str, kind: str) -> Response:
    saved_as = {"content-disposition": f'attachment; filename="{name}"'}
    return Response(text.encode(errors="backslashreplace"), headers=saved_as, media_type=kind)
