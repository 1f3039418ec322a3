"""A workspace's life."""

from typing import cast

from typing_extensions import Unpack

from .. import types
from .connection import AsyncConnection
from .desktop import AsyncDesktop


class AsyncWorkspace(AsyncDesktop):
    """A workspace, used with the client's own token."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    @property
    def id(self) -> str:
        return self.workspace_id

    async def info(self) -> types.Workspace:
        """Reads its state, and does not wake it."""
        return cast(types.Workspace, await self._connection.json("GET", self._route))

    async def credentials(self) -> list[types.Credential]:
        """Lists what its cursors can be granted, without values, and does not wake it."""
        reply = await self._connection.json("GET", f"{self._route}/credentials")
        return list(reply["items"])

    async def resume(self) -> types.Workspace:
        """Starts it now. Any call that needs it does so too."""
        return await self._operate("resume")

    async def suspend(self) -> types.Workspace:
        return await self._operate("suspend")

    async def delete(self, *, purge: bool = False, keep: bool = False) -> types.Workspace:
        """`purge` deletes its volume and `keep` keeps it, whatever its manifest says."""
        query = {"purge": purge or None, "keep": keep or None}
        deleted = await self._connection.json("DELETE", self._route, query=query)
        return cast(types.Workspace, deleted)

    async def fork(self, name: str) -> "AsyncWorkspace":
        """Copies it, logins and home included."""
        created = await self._connection.json("POST", f"{self._route}/fork", {"name": name})
        return created_workspace(self._connection, created)

    async def take_control(self, **fields: Unpack[types.TakeControl]) -> types.Takeover:
        takeover = await self._connection.json("POST", f"{self._route}/control-take", fields)
        return cast(types.Takeover, takeover)

    async def return_control(self, **fields: Unpack[types.ReturnControl]) -> types.Workspace:
        """Lets agents act again, and answers their requests for a person."""
        return await self._operate("control-return", fields)

    async def _operate(self, operation: str, body: object = None) -> types.Workspace:
        workspace = await self._connection.json("POST", f"{self._route}/{operation}", body)
        return cast(types.Workspace, workspace)


def created_workspace(
    connection: AsyncConnection, created: types.CreatedWorkspace
) -> AsyncWorkspace:
    """A cursor's token opens only its own workspace, so it gets another for one that it creates."""
    if token := created.get("token"):
        connection = connection.changed(credential=token)
    return AsyncWorkspace(connection, created["id"])
