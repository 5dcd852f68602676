"""`abduce serve`."""

import secrets
import socket
import webbrowser
from argparse import ArgumentParser, Namespace
from threading import Thread
from types import FrameType

from abduce import storage
from abduce.cli import terminal
from abduce.support.errors import AbduceError
from abduce.support.extras import require


def configure_serve(parser: ArgumentParser) -> None:
    parser.add_argument("kb", metavar="KB", help="a network's file, or a bundled knowledge base")
    parser.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on; 0.0.0.0 lets others in"
    )
    parser.add_argument("--port", type=int, default=8000, help="0 picks a free one (default: 8000)")
    parser.add_argument("--no-browser", action="store_true", help="do not open the page")


def run_serve(arguments: Namespace) -> int:
    for module in "uvicorn", "starlette":
        require(module, "web", "`serve`")
    import uvicorn

    from abduce.web.cases import Cases, KnowledgeBase
    from abduce.web.server import application

    knowledge = KnowledgeBase(storage.locate(arguments.kb))
    host, token = arguments.host, secrets.token_urlsafe(24)
    listener = _listener(host, arguments.port)
    app = application(Cases(knowledge), token, host)
    Thread(target=knowledge.warm_up, daemon=True).start()
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    place = f"[{name}]" if ":" in name else name
    address = f"http://{place}:{listener.getsockname()[1]}/?token={token}"
    print(address, "Whoever has this address can use it. Ctrl-C stops.", sep="\n", flush=True)
    terminal.show_diagnostics(knowledge.network.warnings)
    if not arguments.no_browser:
        webbrowser.open(address)
    # The access log would hold the token.
    settings = uvicorn.Config(app, access_log=False, log_level="error", lifespan="off", ws="none")

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            knowledge.deadline.set()  # Or it would wait for every slow question.
            super().handle_exit(sig, frame)

    Server(settings).run([listener])
    return 0


def _listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except (OSError, OverflowError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (")[0].lower()
        message = f"cannot listen on {host}, port {port}: {reason}"
        raise AbduceError("system", message, "`--port 0` picks a free port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
