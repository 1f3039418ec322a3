"""A client for Agora, which gives agents Linux desktops. Start with `Agora` or `AsyncAgora`."""

from . import types
from ._async.agora import AsyncAgora
from ._async.cursor import AsyncCursor, AsyncPersonRequest
from ._async.desktop import AsyncDesktop
from ._async.files import AsyncFiles
from ._async.tools import AsyncTools
from ._async.workspace import AsyncWorkspace
from ._errors import AgoraError, ApiError, ProxyError, TransportError
from ._results import Answer, Gap, Image, ToolResult
from ._sync.agora import Agora
from ._sync.cursor import Cursor, PersonRequest
from ._sync.desktop import Desktop
from ._sync.files import Files
from ._sync.tools import Tools
from ._sync.workspace import Workspace

__all__ = [
    "Agora",
    "AgoraError",
    "Answer",
    "ApiError",
    "AsyncAgora",
    "AsyncCursor",
    "AsyncDesktop",
    "AsyncFiles",
    "AsyncPersonRequest",
    "AsyncTools",
    "AsyncWorkspace",
    "Cursor",
    "Desktop",
    "Files",
    "Gap",
    "Image",
    "PersonRequest",
    "ProxyError",
    "ToolResult",
    "Tools",
    "TransportError",
    "Workspace",
    "types",
]
