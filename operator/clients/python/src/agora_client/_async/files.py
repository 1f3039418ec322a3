"""The files in a workspace's home folder."""

import os
import stat
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from pathlib import Path
from typing import IO, cast

import httpx

from .. import types
from .._errors import AgoraError, ApiError, ProxyError, TransportError
from .._paths import HomePath, files_route, names_in
from .._replies import FILE_TYPE, is_file, is_json
from .._runtime import AsyncStream, async_blocking, async_chunks
from .._settings import LocalPath
from .connection import AsyncConnection, read_all

LARGEST_READ_BYTES = 1 << 30
SMALL_BYTES = 64 << 10


class AsyncFiles:
    """Paths are relative to the home folder."""

    def __init__(self, connection: AsyncConnection, workspace: str) -> None:
        self._connection = connection
        self._workspace = workspace

    async def list(self, folder: HomePath = "") -> list[types.FileEntry]:
        """Gives every entry of a folder, however many pages they take."""
        route = files_route(self._workspace, folder)
        entries: list[types.FileEntry] = []
        after = None
        while True:
            async with self._connection.open("GET", route, {"after": after}) as reply:
                if is_file(reply):
                    raise AgoraError(f"{str(folder)!r} is a file, not a folder")
                page: types.FilePage = await self._connection.read_json(reply)
            entries += page["items"]
            after = page.get("next")
            if after is None:
                return entries

    async def stat(self, path: HomePath) -> types.FileEntry:
        entry = await self._connection.json("GET", self._route(path), query={"describe": True})
        return cast(types.FileEntry, entry)

    async def stream(self, path: HomePath) -> AsyncGenerator[bytes, None]:
        """Gives a file's bytes as they arrive, and raises if they are cut short."""
        async with self._connection.open("GET", self._route(path)) as reply:
            if is_json(reply):
                raise AgoraError(f"{str(path)!r} is a folder, not a file")
            if not is_file(reply):
                raise ProxyError(reply.status_code)
            async for chunk in self._connection.body(reply):
                yield chunk

    async def read(self, path: HomePath) -> bytes:
        """Gives a whole file of up to 1 GiB."""
        return await read_all(self.stream(path), LARGEST_READ_BYTES)

    async def read_text(self, path: HomePath, encoding: str = "utf-8") -> str:
        content = await self.read(path)
        return content.decode(encoding)

    async def download(self, path: HomePath, local_path: LocalPath) -> Path:
        """Streams a file to this machine. A local file is replaced only once all has arrived."""
        target = Path(local_path)
        partial = await async_blocking(_partial_file_for, target)
        try:
            with await async_blocking(lambda: partial.open("wb")) as output:
                async with aclosing(self.stream(path)) as stream:
                    async for chunk in stream:
                        await async_blocking(output.write, chunk)
            await async_blocking(partial.replace, target)
        finally:
            partial.unlink(missing_ok=True)
        return target

    async def upload(
        self, local_path: LocalPath, path: HomePath, *, only_new: bool = False
    ) -> types.FileEntry:
        """Streams a file from this machine. `only_new` refuses to replace a file."""
        route = self._route(path)
        with await async_blocking(open_regular_file, local_path) as file:

            def from_the_start() -> AsyncIterator[bytes]:
                file.seek(0)
                return async_chunks(file)

            await self._prepare(path, only_new=only_new)
            return await _put(self._connection, route, from_the_start, only_new=only_new)

    async def write(
        self, path: HomePath, content: str | bytes | AsyncStream, *, only_new: bool = False
    ) -> types.FileEntry:
        """Makes folders as needed, and replaces a file only once all of the new one has arrived."""
        route = self._route(path)
        if isinstance(content, str | bytes | bytearray | memoryview):
            whole = content.encode() if isinstance(content, str) else bytes(content)
            if len(whole) > SMALL_BYTES:
                await self._prepare(path, only_new=only_new)
            return await _put(self._connection, route, lambda: whole, only_new=only_new)
        await self._prepare(path, only_new=only_new)
        return await self._write_stream(route, content, only_new=only_new)

    async def _write_stream(
        self, route: str, stream: AsyncStream, *, only_new: bool
    ) -> types.FileEntry:
        once = self._connection.changed(retries=0)
        try:
            return await _put(once, route, lambda: async_chunks(stream), only_new=only_new)
        except ApiError as error:
            if error.code != "not_executed":
                raise
            # That code invites the caller to repeat the call, which would store only the rest.
            raise AgoraError(
                f"nothing was written, but the stream was read from, so open it again: {error.message}"
            ) from error

    async def _prepare(self, path: HomePath, *, only_new: bool) -> None:
        """Waits out a wake, and finds the likely refusals, before a large body is sent.

        A server that refuses a body hangs up while it is being sent, and its reply is often lost.
        """
        await self._connection.json("GET", files_route(self._workspace, ""), query={"limit": 1})
        try:
            entry = await self.stat(path)
        except ApiError as error:
            if error.code == "not_found":
                return
            raise
        if only_new:
            raise ApiError({"code": "conflict", "error": f"{str(path)!r} exists already"}, 409)
        if entry["folder"]:
            raise AgoraError(f"{str(path)!r} is a folder, not a file")

    def _route(self, path: HomePath) -> str:
        if not names_in(path):
            raise ValueError("the path must name something in the home folder")
        return files_route(self._workspace, path)


async def _put(
    connection: AsyncConnection,
    route: str,
    content: Callable[[], bytes | AsyncIterator[bytes]],
    *,
    only_new: bool,
) -> types.FileEntry:
    query = {"only_new": only_new}
    try:
        async with connection.open("PUT", route, query, content, FILE_TYPE) as reply:
            return cast(types.FileEntry, await connection.read_json(reply))
    except TransportError as error:
        if not isinstance(error.__cause__, httpx.ReadError | httpx.RemoteProtocolError):
            raise
        raise TransportError(
            f"{error}. An upload is also cut off if the disk is full, the folder is read-only, "
            "or the file is over 4 GiB or a front door's limit"
        ) from error


def open_regular_file(path: LocalPath) -> IO[bytes]:
    # A pipe could not be read again from its start, and opening one may wait for ever.
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ValueError(f"{os.fspath(path)!r} is not a regular file")
    return open(path, "rb")


def _partial_file_for(target: Path) -> Path:
    if target.is_dir():
        raise IsADirectoryError(f"{str(target)!r} is a folder; name a file in it")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".agora-{uuid.uuid4()}.part")
