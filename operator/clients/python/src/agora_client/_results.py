"""What calls give back, where that is more than the API's own JSON."""

from base64 import b64decode
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from . import types

Gap = TypedDict("Gap", {"type": Literal["gap"], "id": int, "from": int, "to": int})
"""The events from `from` to `to` are no longer kept."""


@dataclass(frozen=True)
class Image:
    mime_type: str
    base64: str = field(repr=False)

    @property
    def data(self) -> bytes:
        return b64decode(self.base64)


@dataclass(frozen=True)
class ToolResult:
    text: str
    """What a model would read."""
    data: Any = field(default=None, repr=False)
    """For many tools, the same facts as JSON."""
    image: Image | None = None
    note: str | None = None


@dataclass(frozen=True)
class Answer:
    """What a person said to a request."""

    outcome: types.Answer
    note: str | None
    by: types.Actor


def tool_result(output: types.ToolOutput) -> ToolResult:
    image = output.get("image")
    return ToolResult(
        text=output["text"],
        data=output.get("data"),
        image=Image(image["mime_type"], image["data"]) if image else None,
        note=output.get("note"),
    )
