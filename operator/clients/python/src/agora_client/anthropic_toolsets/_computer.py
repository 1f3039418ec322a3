"""Anthropic's computer toolset, on a workspace's screen."""

from __future__ import annotations

import re

from anthropic.tools.computer import (
    BetaAbstractComputerToolset20260801,
    BetaAsyncAbstractComputerToolset20260801,
    BetaAsyncComputerConfirmCallable,
    BetaComputerConfirmCallable,
    BetaComputerCursorPositionResult,
    BetaComputerMemberResult,
    BetaToolConfigs,
    BetaToolsetCallContext,
)
from anthropic.types.beta import (
    BetaComputerMemberInput,
    BetaComputerToolsetConfigsParam,
    BetaComputerWaitInput,
)

from .. import AsyncDesktop, Desktop
from .._steps import Steps, call, run, run_async
from ._common import picture, wait, with_refusals_for_model

_MAX_WAIT_SECONDS = 300


def _perform(name: str, input: BetaComputerMemberInput) -> Steps[BetaComputerMemberResult]:
    if isinstance(input, BetaComputerWaitInput):
        yield from wait(input.duration, _MAX_WAIT_SECONDS)
        return None
    if name == "screenshot":
        # Unlike `computer`, this tool works while a person has control, and always fits the API's limits.
        return picture((yield from call("desktop_screenshot")))
    # The SDK keeps keys that a member does not declare. They must not change an action that `confirm` has approved.
    declared = {field: getattr(input, field) for field in type(input).model_fields}
    result = yield from call("computer", action=name, **declared)
    if name == "zoom":
        return picture(result)
    if name == "cursor_position":
        x, y = re.findall(r"-?\d+", result.text)
        return BetaComputerCursorPositionResult(x=int(x), y=int(y))
    return None


class AgoraComputerToolset(BetaAbstractComputerToolset20260801):
    """Serves every member as the given cursor, which needs the `desktop` permission. The options are the SDK's own."""

    def __init__(
        self,
        desktop: Desktop,
        *,
        configs: BetaComputerToolsetConfigsParam | None = None,
        confirm: BetaComputerConfirmCallable | None = None,
        tool_configs: BetaToolConfigs | None = None,
    ) -> None:
        super().__init__(configs=configs, confirm=confirm, tool_configs=tool_configs)
        self._desktop = desktop

    def execute(
        self, context: BetaToolsetCallContext, name: str, input: BetaComputerMemberInput
    ) -> BetaComputerMemberResult:
        return run(self._desktop, with_refusals_for_model(_perform(name, input)))


class AsyncAgoraComputerToolset(BetaAsyncAbstractComputerToolset20260801):
    """The twin of `AgoraComputerToolset` for `AsyncAnthropic`."""

    def __init__(
        self,
        desktop: AsyncDesktop,
        *,
        configs: BetaComputerToolsetConfigsParam | None = None,
        confirm: BetaAsyncComputerConfirmCallable | None = None,
        tool_configs: BetaToolConfigs | None = None,
    ) -> None:
        super().__init__(configs=configs, confirm=confirm, tool_configs=tool_configs)
        self._desktop = desktop

    async def execute(
        self, context: BetaToolsetCallContext, name: str, input: BetaComputerMemberInput
    ) -> BetaComputerMemberResult:
        return await run_async(self._desktop, with_refusals_for_model(_perform(name, input)))
