"""Lets a framework's driver be written once for both the sync and the async client.

A driver is a generator that yields each step that needs IO. It is sent the step's result, or has its error thrown in.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, cast

from . import AgoraError, AsyncDesktop, Desktop, ToolResult

T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Mapping[str, object]


@dataclass(frozen=True)
class Sleep:
    seconds: float


@dataclass(frozen=True)
class Upload:
    local: str
    path: str


Steps: TypeAlias = Generator[Call | Sleep | Upload, Any, T]


def call(tool: str, **arguments: object) -> Steps[ToolResult]:
    """Calls a tool, leaving out the arguments that are None."""
    given = {name: value for name, value in arguments.items() if value is not None}
    result: ToolResult = yield Call(tool, given)
    return result


def run(desktop: Desktop, steps: Steps[T]) -> T:
    outcome: object = None
    while True:
        try:
            step = steps.throw(outcome) if isinstance(outcome, AgoraError) else steps.send(outcome)
        except StopIteration as end:
            return cast(T, end.value)
        outcome = None
        try:
            match step:
                case Call(tool, arguments):
                    outcome = desktop.call(tool, arguments)
                case Sleep(seconds):
                    time.sleep(seconds)
                case Upload(local, path):
                    desktop.files.upload(local, path)
        except AgoraError as error:
            outcome = error


async def run_async(desktop: AsyncDesktop, steps: Steps[T]) -> T:
    outcome: object = None
    while True:
        try:
            step = steps.throw(outcome) if isinstance(outcome, AgoraError) else steps.send(outcome)
        except StopIteration as end:
            return cast(T, end.value)
        outcome = None
        try:
            match step:
                case Call(tool, arguments):
                    outcome = await desktop.call(tool, arguments)
                case Sleep(seconds):
                    await asyncio.sleep(seconds)
                case Upload(local, path):
                    await desktop.files.upload(local, path)
        except AgoraError as error:
            outcome = error
