"""What both toolsets need: pictures, waits, and Agora's refusals in words that fit a toolset's members."""

from __future__ import annotations

import re

from anthropic.tools import ToolError
from anthropic.tools.computer import BetaScreenshotResult

from .. import ApiError, ToolResult
from .._steps import Sleep, Steps, T

# Agora's advice names its own tools, which a model with a toolset does not have.
_MEMBERS = {
    "Take a new snapshot": "Use read_page again",
    "browser_action": "navigate",
    "browser_click": "left_click",
    "browser_fill": "form_input",
    "browser_find": "find",
    "browser_navigate": "navigate",
    "browser_open": "new_tab",
    "browser_screenshot": "screenshot",
    "browser_select": "form_input",
    "browser_snapshot": "read_page",
    "browser_tabs": "list_tabs",
    "browser_type": "type",
    "browser_upload": "file_upload",
    "browser_wait": "wait",
    "call human_request": "ask the user",
    "desktop_click": "left_click",
    "desktop_screenshot": "screenshot",
    "desktop_windows": "screenshot",
}
_TOOL = re.compile(rf"\b({'|'.join(_MEMBERS)})\b")


def in_members_words(advice: str) -> str:
    return _TOOL.sub(lambda tool: _MEMBERS[tool[0]], advice)


def with_refusals_for_model(steps: Steps[T]) -> Steps[T]:
    """The SDK gives a `ToolError` to the model as an error result, and skips the rest of that turn's actions."""
    try:
        return (yield from steps)
    except ApiError as error:
        if error.code in ("locked", "paused"):
            cause = error.message.split(";")[0]
            raise ToolError(
                f"Refused for now: {cause}. Use wait, and look again before you act."
            ) from error
        raise ToolError(in_members_words(error.message)) from error


def picture(result: ToolResult) -> BetaScreenshotResult:
    if result.image is None:
        raise ToolError(in_members_words(result.text))
    is_jpeg = result.image.mime_type == "image/jpeg"
    return BetaScreenshotResult(
        data=result.image.base64, media_type="image/jpeg" if is_jpeg else "image/png"
    )


def wait(seconds: float, limit: int) -> Steps[None]:
    """Waits in this process, so that a model can wait while Agora refuses its input."""
    if not 0 <= seconds <= limit:
        raise ToolError(f"duration must be 0 to {limit} seconds")
    yield Sleep(seconds)
