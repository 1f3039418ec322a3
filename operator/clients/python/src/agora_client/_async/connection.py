"""Calls to Agora as one caller."""

import itertools
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from typing import Any

import httpx

from .. import _replies
from .._errors import AgoraError, ApiError, ProxyError
from .._runtime import async_sleep
from .._settings import Settings

Query = Mapping[str, str | int | bool | None]

CONNECT_TIMEOUT = 30.0
LARGEST_JSON_BYTES = 256 << 20


class AsyncConnection:
    def __init__(self, http: httpx.AsyncClient, settings: Settings) -> None:
        self.http = http
        self.settings = settings

    def changed(self, **changes: Any) -> "AsyncConnection":
        """Gives a connection with other settings, which shares this one's sockets."""
        return AsyncConnection(self.http, replace(self.settings, **changes))

    async def json(
        self, method: str, route: str, body: object = None, query: Query | None = None
    ) -> Any:
        content = None if body is None else json.dumps(body, allow_nan=False).encode()
        async with self.open(method, route, query, lambda: content) as reply:
            return await self.read_json(reply)

    @asynccontextmanager
    async def open(
        self,
        method: str,
        route: str,
        query: Query | None = None,
        content: Callable[[], bytes | AsyncIterator[bytes] | None] = lambda: None,
        content_type: str = "application/json",
    ) -> AsyncGenerator[httpx.Response, None]:
        """Gives a successful reply, unread. Each call of `content` must give the whole body."""
        timeout = self.settings.timeout
        for attempt in itertools.count():
            token = self.settings.token()
            request = self.http.build_request(
                method,
                self.settings.url + route,
                params={name: value for name, value in (query or {}).items() if value is not None},
                headers={"authorization": f"Bearer {token}", "content-type": content_type},
                content=content(),
                timeout=httpx.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
            )
            try:
                reply = await self._attempt(request, token)
                break
            except ApiError as error:
                pause = _replies.pause_before_retry(error, attempt, self.settings.retries)
                if pause is None:
                    raise
            await async_sleep(pause)
        try:
            yield reply
        finally:
            await reply.aclose()

    async def body(self, reply: httpx.Response) -> AsyncGenerator[bytes, None]:
        try:
            async for chunk in reply.aiter_bytes():
                yield chunk
        except httpx.RequestError as error:
            raise _replies.transport_error(error, self.settings.url) from error

    async def read_json(self, reply: httpx.Response) -> Any:
        if not _replies.is_json(reply):
            raise ProxyError(reply.status_code)
        return _replies.parse_object(reply, await read_all(self.body(reply), LARGEST_JSON_BYTES))

    async def _attempt(self, request: httpx.Request, token: str) -> httpx.Response:
        try:
            reply = await self.http.send(request, stream=True)
        except httpx.RequestError as error:
            raise _replies.transport_error(error, self.settings.url) from error
        if reply.is_success:
            return reply
        async with aclosing(reply):
            raise _replies.refusal(reply, await self.read_json(reply), token)


async def read_all(stream: AsyncGenerator[bytes, None], most: int) -> bytes:
    parts = []
    size = 0
    async with aclosing(stream):
        async for chunk in stream:
            size += len(chunk)
            if size > most:
                raise AgoraError(f"the reply is over {most >> 20} MiB, which is too large to hold")
            parts.append(chunk)
    return b"".join(parts)
