"""An agent's own cursor, and its requests for a person."""

from contextlib import aclosing, suppress
from types import TracebackType
from typing import cast

from typing_extensions import Self

from .. import types
from .._errors import AgoraError, ApiError
from .._paths import cursor_route
from .._results import Answer
from .connection import AsyncConnection
from .desktop import AsyncDesktop

ENDINGS = ("human.withdrawn", "cursor.done", "cursor.failed", "cursor.cancelled")


class AsyncCursor(AsyncDesktop):
    """A cursor, used with its own token. Leaving a `with` block ends it."""

    def __init__(self, connection: AsyncConnection, cursor: types.Cursor) -> None:
        super().__init__(connection, cursor["workspace"])
        self.id = cursor["id"]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} in {self.workspace_id}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        """A pool takes a desktop back only once its cursor has ended, so a failure ends it too."""
        if error is None or (isinstance(error, SystemExit) and not error.code):
            try:
                await self.complete()
            except ApiError as refusal:
                if refusal.code != "cursor_ended":
                    raise
        else:
            # Others can read the reason, so it leaves out the message, which may hold a secret.
            with suppress(AgoraError):
                await self.fail(f"its program raised {type(error).__name__}")

    @property
    def token(self) -> str:
        return self._connection.settings.token()

    async def info(self) -> types.Cursor:
        return cast(types.Cursor, await self._connection.json("GET", cursor_route(self.id)))

    async def complete(self, result: object = None) -> None:
        """Ends it, with any JSON as its result."""
        await self.call("cursor_complete", {"result": result})

    async def fail(self, reason: str) -> None:
        await self.tools.cursor_fail(reason=reason)

    async def ask_person(self, reason: str) -> "AsyncPersonRequest":
        """Joins the dashboard's queue, as for a login or a CAPTCHA. It does not wait."""
        reply = await self.tools.human_request(reason=reason)
        url = reply.data["url"]
        if url.startswith("/"):
            url = self._connection.settings.url + url
        return AsyncPersonRequest(self, url, reply.data["since"])


class AsyncPersonRequest:
    def __init__(self, cursor: AsyncCursor, url: str, since: int) -> None:
        self._cursor = cursor
        self._since = since
        self.url = url
        """Where a person can answer. Whoever opens it signs in first."""

    async def wait(self, timeout: float = 3600) -> Answer:
        """Raises TimeoutError after `timeout` seconds, and the request then stays open."""
        own = self._cursor.id
        kinds = ("control.returned", *ENDINGS)
        events = self._cursor.events(since=self._since, types=kinds, timeout=timeout)
        async with aclosing(events):
            async for event in events:
                if event["type"] == "gap":
                    raise AgoraError("events that may hold the answer were dropped; ask again")
                if event["type"] == "control.returned":
                    outcome = event.get("outcome")
                    if outcome and event.get("cursor") in (own, None):
                        return Answer(outcome, event.get("note"), event["by"])
                elif event.get("cursor") == own:
                    raise AgoraError(f"the request ended with no answer, by {event['type']}")
        raise TimeoutError(f"nobody answered in {timeout:g} s; the request is still open")

    async def withdraw(self) -> None:
        await self._cursor.tools.cursor_status(withdraw_request=True)
