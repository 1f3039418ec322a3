"""The client: the way to workspaces, pools and cursors."""

import math
import os
import time
from typing import Any, cast

import httpx
from typing_extensions import Self, Unpack

from .. import types
from .._errors import AgoraError
from .._paths import cursor_route
from .._settings import LocalPath, resolve, trusted_authorities
from .connection import AsyncConnection, Query
from .cursor import AsyncCursor
from .events import LONGEST_WAIT
from .workspace import AsyncWorkspace, created_workspace

# The gateway takes this many requests at once from one workspace's agents. More wait their turn.
MOST_CONNECTIONS = 256


class AsyncAgora:
    """A caller of Agora. With no arguments it reads the variables of a Cursor's Secret.

    Args:
        url: The gateway's address. Default: AGORA_URL, or else that in AGORA_CDP_URL.
        token: Default: AGORA_TOKEN.
        workspace: The workspace of calls that name none. Default: AGORA_WORKSPACE.
        token_file: A file that is read before each call. Default: AGORA_TOKEN_FILE.
        ca_file: A private authority's certificate, to trust beside the machine's.
        retries: How often a call that was `not_executed` is repeated.
        timeout: How many seconds a connection may be silent. The default outlasts any reply.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        workspace: str | None = None,
        token_file: LocalPath | None = None,
        ca_file: LocalPath | None = None,
        retries: int = 5,
        timeout: float = 660,
    ) -> None:
        settings = resolve(
            os.environ,
            url=url,
            token=token,
            token_file=token_file,
            workspace=workspace,
            retries=retries,
            timeout=timeout,
        )
        http = httpx.AsyncClient(
            verify=trusted_authorities(ca_file),
            limits=httpx.Limits(max_connections=MOST_CONNECTIONS),
        )
        self._connection = AsyncConnection(http, settings)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._connection.settings.url}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes its connections, which its workspaces and cursors share. It ends no cursor."""
        await self._connection.http.aclose()

    async def request(
        self, method: str, path: str, body: object = None, query: Query | None = None
    ) -> Any:
        """Calls any route that takes and gives JSON, such as `GET /v1/profiles`."""
        if not path.startswith("/") or "?" in path:
            raise ValueError("the path must begin with /, and its parameters go in query")
        return await self._connection.json(method, path, body, query)

    async def me(self) -> types.Me:
        return cast(types.Me, await self.request("GET", "/v1/me"))

    async def pools(self, namespace: str | None = None) -> list[types.Pool]:
        return await self._list("/v1/pools", {"namespace": namespace})

    async def workspaces(self, namespace: str | None = None) -> list[types.Workspace]:
        return await self._list("/v1/workspaces", {"namespace": namespace})

    def workspace(self, id: str | None = None) -> AsyncWorkspace:
        """Names a workspace, by default the client's own. It calls nothing."""
        if id is None:
            id = self._connection.settings.workspace
        if id is None:
            raise ValueError("name a workspace, or set AGORA_WORKSPACE")
        return AsyncWorkspace(self._connection, id)

    async def create_workspace(
        self, name: str, **fields: Unpack[types.NewWorkspaceOptions]
    ) -> AsyncWorkspace:
        created = await self.request("POST", "/v1/workspaces", {"name": name, **fields})
        return created_workspace(self._connection, created)

    async def cursor(self) -> AsyncCursor:
        """Gives the cursor whose token this client has."""
        me = await self.request("GET", "/v1/me")
        if me["kind"] != "cursor":
            raise AgoraError("this token is not a cursor's; use create_cursor() or workspace()")
        return AsyncCursor(self._connection, me)

    async def create_cursor(self, **fields: Unpack[types.NewCursor]) -> AsyncCursor:
        """Makes a cursor in a `workspace`, or claims a desktop for it from a `pool`."""
        if all(fields.get(place) is None for place in ("workspace", "pool", "parent")):
            fields["workspace"] = self._connection.settings.workspace
        # A pod that is older than credentials refuses the field, even if it is empty.
        if not fields.get("credentials"):
            fields.pop("credentials", None)
        created = await self.request("POST", "/v1/cursors", fields)
        return AsyncCursor(self._connection.changed(credential=created["token"]), created)

    async def cursors(self, workspace: str | None = None) -> list[types.Cursor]:
        return await self._list("/v1/cursors", {"workspace": workspace})

    async def get_cursor(self, id: str) -> types.Cursor:
        return cast(types.Cursor, await self.request("GET", cursor_route(id)))

    async def pause_cursor(self, id: str) -> types.Cursor:
        return await self._control(id, "pause")

    async def resume_cursor(self, id: str) -> types.Cursor:
        return await self._control(id, "resume")

    async def cancel_cursor(self, id: str, reason: str | None = None) -> types.Cursor:
        return await self._control(id, "cancel", {"reason": reason})

    async def delete_cursor(self, id: str) -> types.Cursor:
        """Cancels it with its subtree, and forgets them."""
        return cast(types.Cursor, await self.request("DELETE", cursor_route(id)))

    async def message_cursor(self, id: str, text: str) -> types.Message:
        message = await self.request("POST", f"{cursor_route(id)}/message", {"text": text})
        return cast(types.Message, message)

    async def wait_for_cursor(self, id: str, timeout: float = 3600) -> types.Cursor:
        """Gives a cursor once it has ended, or raises TimeoutError after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while True:
            wait = max(0, min(deadline - time.monotonic(), LONGEST_WAIT))
            cursor = await self._control(id, "wait", {"wait_ms": math.ceil(wait * 1000)})
            if cursor["status"] in ("done", "failed", "cancelled"):
                return cursor
            if time.monotonic() >= deadline:
                raise TimeoutError(f"{id} is still {cursor['status']} after {timeout:g} s")

    async def _list(self, route: str, query: Query) -> list[Any]:
        reply = await self.request("GET", route, query=query)
        return list(reply["items"])

    async def _control(self, id: str, operation: str, body: object = None) -> types.Cursor:
        cursor = await self.request("POST", f"{cursor_route(id)}/{operation}", body)
        return cast(types.Cursor, cursor)
