"""Any agent over HTTP: AG-UI or raw events on SSE, and a chat page. Needs the [server] extra."""

from importlib.util import find_spec

from ..core.errors import MissingExtra

if not all(map(find_spec, ("ag_ui", "starlette", "uvicorn"))):
    raise MissingExtra("server", "The HTTP server")

from ..agui.request import ChatRequest
from .access import Caller
from .app import App, create_app
from .listen import serve, serving
from .options import ServerOptions

__all__ = ["App", "Caller", "ChatRequest", "ServerOptions", "create_app", "serve", "serving"]
