"""A workspace's screen as a computer for the OpenAI Agents SDK. Needs the `openai` extra.

That SDK answers a computer call only with a screenshot, and ends the run at any exception. So an action that Agora
refuses is dropped with the rest of its batch, and `explain_refusals` gives the model the reason.
"""

from __future__ import annotations

import logging
import struct
import time
from collections import deque
from typing import Any

from agents import AsyncComputer, Button, Computer, Environment
from agents.run import CallModelData, ModelInputData

from . import AgoraError, ApiError, AsyncDesktop, Desktop
from ._steps import Sleep, Steps, call, run, run_async

__all__ = ["AgoraComputer", "AsyncAgoraComputer"]

_log = logging.getLogger(__name__)

_DEFAULT_PATIENCE = 1800.0
_POLL_SECONDS = 0.5
_MAX_REFUSALS = 20
# These pass by themselves, once a person, another cursor or the cursor's parent lets go.
_HELD_UP = frozenset({"locked", "paused"})
# The model can get past these by acting differently. Any other error is for the program to see.
_MODELS_TO_MEND = frozenset(
    {"invalid_argument", "refused", "not_found", "conflict", "too_large", "seats_busy"}
)


class _Screen:
    """What the two computers share: the size of the screenshots, and the refusals that the model has not heard of."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._size: tuple[int, int] | None = None
        self._refusals: deque[str] = deque(maxlen=_MAX_REFUSALS)
        self._is_batch_dropped = False

    @property
    def environment(self) -> Environment:
        return "ubuntu"

    def explain_refusals(self, data: CallModelData[Any]) -> ModelInputData:
        """A `call_model_input_filter` that tells the model of each refusal once, after the screenshot that follows it."""
        if not self._refusals:
            return data.model_data
        text = "\n".join(self._refusals)
        self._refusals.clear()
        return ModelInputData(
            input=[*data.model_data.input, {"role": "user", "content": text}],
            instructions=data.model_data.instructions,
        )

    def _screenshot(self) -> Steps[str]:
        self._is_batch_dropped = False
        # Unlike `computer`, this tool works while a person has control. At its default size it always gives a PNG.
        image = (yield from call("desktop_screenshot")).image
        if image is None:
            raise AgoraError("desktop_screenshot gave no picture")
        self._size = struct.unpack_from(">II", image.data, 16)
        return image.base64

    def _act(self, action: str, **fields: object) -> Steps[None]:
        if self._is_batch_dropped:
            return
        try:
            yield from call("computer", type=action, **fields)
        except ApiError as error:
            if error.code in _HELD_UP:
                yield from self._wait_for_turn()
                cause = error.message.split(";")[0]
                self._drop_batch(action, f"{cause}. The screen may have changed since")
            elif error.code in _MODELS_TO_MEND:
                self._drop_batch(action, error.message)
            else:
                raise

    def _drop_batch(self, action: str, cause: str) -> None:
        """The later actions were planned for a screen on which this one had worked, so none of them is safe."""
        self._is_batch_dropped = True
        refusal = f"The computer refused your {action} action, and skipped those after it: {cause.rstrip('.')}."
        self._refusals.append(refusal)
        _log.warning(refusal)

    def _wait_for_turn(self) -> Steps[None]:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                # This changes nothing, but a takeover and a pause refuse it as they refuse input.
                yield from call("computer", action="cursor_position")
            except ApiError as error:
                if error.code not in _HELD_UP or time.monotonic() >= deadline:
                    raise
                yield Sleep(_POLL_SECONDS)
            else:
                return

    def _drag(self, path: list[tuple[int, int]], keys: list[str] | None) -> Steps[None]:
        return self._act("drag", path=[{"x": x, "y": y} for x, y in path], keys=keys)


class AgoraComputer(_Screen, Computer):
    """Acts as the given cursor, which needs the `desktop` permission. Use one for each run.

    It waits up to `patience` seconds for a takeover or a pause to end, and then raises the refusal.
    """

    def __init__(self, desktop: Desktop, *, patience: float = _DEFAULT_PATIENCE) -> None:
        super().__init__(patience)
        self._desktop = desktop

    @property
    def dimensions(self) -> tuple[int, int] | None:
        """The size of the latest screenshot, in whose pixels the model points."""
        if self._size is None:
            self.screenshot()
        return self._size

    def screenshot(self) -> str:
        return run(self._desktop, self._screenshot())

    def click(self, x: int, y: int, button: Button, *, keys: list[str] | None = None) -> None:
        run(self._desktop, self._act("click", x=x, y=y, button=button, keys=keys))

    def double_click(self, x: int, y: int, *, keys: list[str] | None = None) -> None:
        run(self._desktop, self._act("double_click", x=x, y=y, keys=keys))

    def scroll(
        self, x: int, y: int, scroll_x: int, scroll_y: int, *, keys: list[str] | None = None
    ) -> None:
        run(
            self._desktop,
            self._act("scroll", x=x, y=y, scroll_x=scroll_x, scroll_y=scroll_y, keys=keys),
        )

    def type(self, text: str) -> None:
        run(self._desktop, self._act("type", text=text))

    def wait(self) -> None:
        run(self._desktop, self._act("wait"))

    def move(self, x: int, y: int, *, keys: list[str] | None = None) -> None:
        run(self._desktop, self._act("move", x=x, y=y, keys=keys))

    def keypress(self, keys: list[str]) -> None:
        run(self._desktop, self._act("keypress", keys=keys))

    def drag(self, path: list[tuple[int, int]], *, keys: list[str] | None = None) -> None:
        run(self._desktop, self._drag(path, keys))


class AsyncAgoraComputer(_Screen, AsyncComputer):
    """The async twin of `AgoraComputer`. Make one with `await AsyncAgoraComputer.create(desktop)`."""

    def __init__(self, desktop: AsyncDesktop, *, patience: float = _DEFAULT_PATIENCE) -> None:
        super().__init__(patience)
        self._desktop = desktop

    @classmethod
    async def create(
        cls, desktop: AsyncDesktop, *, patience: float = _DEFAULT_PATIENCE
    ) -> AsyncAgoraComputer:
        """Takes a first screenshot, since the SDK reads `dimensions` where nothing can be awaited."""
        computer = cls(desktop, patience=patience)
        await computer.screenshot()
        return computer

    @property
    def dimensions(self) -> tuple[int, int] | None:
        """The size of the latest screenshot, in whose pixels the model points."""
        return self._size

    async def screenshot(self) -> str:
        return await run_async(self._desktop, self._screenshot())

    async def click(self, x: int, y: int, button: Button, *, keys: list[str] | None = None) -> None:
        await run_async(self._desktop, self._act("click", x=x, y=y, button=button, keys=keys))

    async def double_click(self, x: int, y: int, *, keys: list[str] | None = None) -> None:
        await run_async(self._desktop, self._act("double_click", x=x, y=y, keys=keys))

    async def scroll(
        self, x: int, y: int, scroll_x: int, scroll_y: int, *, keys: list[str] | None = None
    ) -> None:
        await run_async(
            self._desktop,
            self._act("scroll", x=x, y=y, scroll_x=scroll_x, scroll_y=scroll_y, keys=keys),
        )

    async def type(self, text: str) -> None:
        await run_async(self._desktop, self._act("type", text=text))

    async def wait(self) -> None:
        await run_async(self._desktop, self._act("wait"))

    async def move(self, x: int, y: int, *, keys: list[str] | None = None) -> None:
        await run_async(self._desktop, self._act("move", x=x, y=y, keys=keys))

    async def keypress(self, keys: list[str]) -> None:
        await run_async(self._desktop, self._act("keypress", keys=keys))

    async def drag(self, path: list[tuple[int, int]], *, keys: list[str] | None = None) -> None:
        await run_async(self._desktop, self._drag(path, keys))
