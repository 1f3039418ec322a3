"""Anthropic's browser toolset, on a cursor's own tabs in a workspace's browser."""

from __future__ import annotations

from typing import cast

from anthropic import NOT_GIVEN, NotGiven
from anthropic.tools import ToolsetConfigError
from anthropic.tools.browser import (
    BetaAbstractBrowserToolset20260801,
    BetaAsyncAbstractBrowserToolset20260801,
    BetaAsyncConfirmCallable,
    BetaAsyncURLPolicy,
    BetaBrowserMemberResult,
    BetaBrowserState,
    BetaConfirmCallable,
    BetaFilePolicy,
    BetaToolConfigs,
    BetaToolsetCallContext,
    BetaURLPolicy,
)
from anthropic.types.beta import BetaBrowserMemberInput, BetaBrowserToolsetConfigsParam

from .. import AsyncDesktop, Desktop
from .._steps import run, run_async
from ._common import with_refusals_for_model
from ._members import Members

# A browser tool sends each press together with its release, so that a takeover never finds a key or button down.
_UNSERVED = ("left_mouse_down", "left_mouse_up", "hold_key")


def _without_unserved(
    configs: BetaBrowserToolsetConfigsParam | None,
) -> BetaBrowserToolsetConfigsParam:
    merged = dict(cast("dict[str, dict[str, object] | None]", configs or {}))
    for member in _UNSERVED:
        if (merged.get(member) or {}).get("enabled"):
            raise ToolsetConfigError(
                f"Agora's browser tools cannot do {member}; the computer toolset can"
            )
        merged[member] = {"enabled": False}
    return cast(BetaBrowserToolsetConfigsParam, merged)


class AgoraBrowserToolset(BetaAbstractBrowserToolset20260801):
    """Acts as the given cursor, which needs the `browser` permission. The options are the SDK's own."""

    def __init__(
        self,
        desktop: Desktop,
        *,
        configs: BetaBrowserToolsetConfigsParam | None = None,
        confirm: BetaConfirmCallable | None = None,
        url_policy: BetaURLPolicy | NotGiven = NOT_GIVEN,
        file_policy: BetaFilePolicy | None = None,
        tool_configs: BetaToolConfigs | None = None,
    ) -> None:
        super().__init__(
            configs=_without_unserved(configs),
            confirm=confirm,
            url_policy=url_policy,
            file_policy=file_policy,
            tool_configs=tool_configs,
        )
        self._desktop = desktop
        self._members = Members()

    def execute(
        self, context: BetaToolsetCallContext, name: str, input: BetaBrowserMemberInput
    ) -> BetaBrowserMemberResult:
        return run(self._desktop, with_refusals_for_model(self._members.perform(name, input)))

    def _browser_state(self, context: BetaToolsetCallContext) -> BetaBrowserState:
        return run(self._desktop, self._members.tabs.state())


class AsyncAgoraBrowserToolset(BetaAsyncAbstractBrowserToolset20260801):
    """The twin of `AgoraBrowserToolset` for `AsyncAnthropic`."""

    def __init__(
        self,
        desktop: AsyncDesktop,
        *,
        configs: BetaBrowserToolsetConfigsParam | None = None,
        confirm: BetaAsyncConfirmCallable | None = None,
        url_policy: BetaAsyncURLPolicy | NotGiven = NOT_GIVEN,
        file_policy: BetaFilePolicy | None = None,
        tool_configs: BetaToolConfigs | None = None,
    ) -> None:
        super().__init__(
            configs=_without_unserved(configs),
            confirm=confirm,
            url_policy=url_policy,
            file_policy=file_policy,
            tool_configs=tool_configs,
        )
        self._desktop = desktop
        self._members = Members()

    async def execute(
        self, context: BetaToolsetCallContext, name: str, input: BetaBrowserMemberInput
    ) -> BetaBrowserMemberResult:
        return await run_async(
            self._desktop, with_refusals_for_model(self._members.perform(name, input))
        )

    async def _browser_state(self, context: BetaToolsetCallContext) -> BetaBrowserState:
        return await run_async(self._desktop, self._members.tabs.state())
