"""What a caller can do inside a workspace."""

import os
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from .._paths import segment, workspace_route
from .._results import Gap, ToolResult, tool_result
from .._settings import LocalPath
from ..types import Event, EventPage
from .connection import AsyncConnection
from .events import event_query, follow, read_page
from .files import AsyncFiles
from .tools import AsyncTools

if TYPE_CHECKING:
    from playwright.async_api import Download, Locator


class AsyncDesktop:
    """The tools, files, events and browser of one workspace, as one caller has them."""

    def __init__(self, connection: AsyncConnection, workspace_id: str) -> None:
        self._connection = connection
        self._route = workspace_route(workspace_id)
        self.workspace_id = workspace_id
        self.tools = AsyncTools(self)
        self.files = AsyncFiles(connection, workspace_id)

    @property
    def cdp_url(self) -> str:
        """The address for Playwright's `connect_over_cdp`. It holds the token, so do not log it."""
        settings = self._connection.settings
        base = "ws" + settings.url.removeprefix("http")
        return f"{base}{self._route}/cdp?token={quote(settings.token(), safe='')}"

    async def call(self, tool: str, arguments: Mapping[str, object] | None = None) -> ToolResult:
        """Calls a tool by its name. `tools` has a typed method for each."""
        route = f"{self._route}/tools/" + segment("a tool's name", tool)
        return tool_result(await self._connection.json("POST", route, dict(arguments or {})))

    async def read_events(
        self, *, since: int | None = None, last: int | None = None, types: str | Sequence[str] = ()
    ) -> EventPage:
        """Gives up to 500 events without waiting, and `next` to pass as `since`."""
        query = event_query(self.workspace_id, since, last, types)
        return await read_page(self._connection, query)

    def events(
        self,
        *,
        since: int | None = None,
        last: int | None = None,
        types: str | Sequence[str] = (),
        timeout: float | None = None,
    ) -> AsyncGenerator[Event | Gap, None]:
        """Follows the log through suspends and outages, for `timeout` seconds or without end.

        It starts after the id `since`, or `last` events before the newest, or else at the oldest.
        """
        return follow(self._connection, event_query(self.workspace_id, since, last, types), timeout)

    async def save_download(self, download: "Download", local_path: LocalPath) -> Path:
        """Waits for a Playwright download to end, and copies it to this machine."""
        from .playwright import path_in_home

        return await self.files.download(await path_in_home(download), local_path)

    async def set_input_files(
        self, locator: "Locator", local_paths: LocalPath | Iterable[LocalPath]
    ) -> list[str]:
        """Gives local files of up to 4 GiB each to a file input, and returns their paths in home."""
        from .playwright import set_input_files

        paths = [local_paths] if isinstance(local_paths, str | os.PathLike) else list(local_paths)
        return await set_input_files(self.files, locator, paths)
