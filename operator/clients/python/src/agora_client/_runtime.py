"""The few things that the two halves do differently. The sync half drops `async_` from each name."""

import asyncio
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from typing import IO, TypeVar

from typing_extensions import ParamSpec

P = ParamSpec("P")
T = TypeVar("T")

Stream = IO[bytes] | Iterable[bytes]
AsyncStream = Stream | AsyncIterable[bytes]

CHUNK_BYTES = 1 << 20

sleep = time.sleep
async_sleep = asyncio.sleep


def blocking(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return work(*args, **kwargs)


async def async_blocking(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Work on the disk goes to a thread, so that it does not hold up the event loop."""
    return await asyncio.to_thread(work, *args, **kwargs)


def chunks(stream: Stream) -> Iterator[bytes]:
    # Iterating over a file would give its lines, and one line may be all of it.
    if hasattr(stream, "read"):
        while chunk := _checked(stream.read(CHUNK_BYTES)):
            yield chunk
    elif isinstance(stream, Iterable):
        for chunk in stream:
            yield _checked(chunk)
    else:
        kind = type(stream).__name__
        raise TypeError(f"content must be text, bytes or a stream of bytes, not {kind}")


async def async_chunks(stream: AsyncStream) -> AsyncIterator[bytes]:
    if isinstance(stream, AsyncIterable):
        async for chunk in stream:
            yield _checked(chunk)
    else:
        source = chunks(stream)
        while (piece := await asyncio.to_thread(next, source, None)) is not None:
            yield piece


def _checked(chunk: object) -> bytes:
    if not isinstance(chunk, bytes | bytearray | memoryview):
        raise TypeError(f"a stream must give bytes, not {type(chunk).__name__}")
    return bytes(chunk)
