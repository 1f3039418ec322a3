"""Each member of the browser toolset, as calls of Agora's browser tools."""

from __future__ import annotations

import secrets
from pathlib import Path

from anthropic.tools import ToolError
from anthropic.tools.browser import BetaBrowserMemberResult, BetaBrowserNavigateResult
from anthropic.types import beta

from .. import ApiError
from .._steps import Steps, Upload, call
from . import _text
from ._common import in_members_words, picture, wait
from ._tabs import Tabs

# The toolset's own limits.
_MAX_PAGE_CHARACTERS = 50_000
_MAX_LINE_CHARACTERS = 4096
_MAX_WAIT_SECONDS = 30
_MAX_NOTCHES = 10
_MAX_REPEAT = 100
_DEFAULT_NOTCHES = 3
_PIXELS_PER_NOTCH = 120
# `find` reads this much of a page when it looks for the closest controls.
_MAX_SEARCHED_CHARACTERS = 500_000

_DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
_CLICKS = {
    "left_click": ("left", 1),
    "right_click": ("right", 1),
    "middle_click": ("middle", 1),
    "double_click": ("left", 2),
    "triple_click": ("left", 3),
}
_TICKED_ROLES = ("checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio")


def _aim(target: beta.BetaBrowserCoordinateTarget | beta.BetaBrowserRefTarget) -> dict[str, object]:
    if isinstance(target, beta.BetaBrowserRefTarget):
        return {"ref": target.ref}
    return {"x": target.x, "y": target.y}


class Members:
    def __init__(self) -> None:
        self.tabs = Tabs()
        # A navigation's result has no room for a note, such as a challenge, so the next text has it.
        self._notes = ""
        self._logs: dict[tuple[str, str], list[str]] = {}

    def perform(
        self, name: str, input: beta.BetaBrowserMemberInput
    ) -> Steps[BetaBrowserMemberResult]:
        match input:
            case beta.BetaBrowserWaitInput():
                yield from wait(input.duration, _MAX_WAIT_SECONDS)
                return None
            case beta.BetaBrowserListTabsInput():
                yield from self.tabs.refresh()
                return self.tabs.entries()
            case beta.BetaBrowserNewTabInput():
                return self.tabs.entry((yield from self.tabs.open()))
        tab = yield from self.tabs.choose(input.tab_id)
        match input:
            case beta.BetaBrowserSwitchTabInput():
                yield from self.tabs.act(tab, "browser_action", action="focus")
                self.tabs.active = tab
                return self.tabs.entry(tab)
            case beta.BetaBrowserCloseTabInput():
                yield from self._close(tab)
                return None
            case beta.BetaBrowserNavigateInput():
                return (yield from self._navigate(tab, input.url))
            case beta.BetaBrowserScreenshotInput():
                return picture((yield from self.tabs.read(tab, "browser_screenshot")))
            case beta.BetaBrowserZoomInput():
                return picture(
                    (yield from self.tabs.read(tab, "browser_screenshot", zoom=input.region))
                )
            case beta.BetaBrowserJavascriptExecInput():
                return (yield from self.tabs.act(tab, "browser_eval", expression=input.text))
            case beta.BetaBrowserReadConsoleInput() | beta.BetaBrowserReadNetworkInput():
                return (yield from self._read_log(tab, name))
            case (
                beta.BetaBrowserReadPageInput()
                | beta.BetaBrowserGetPageTextInput()
                | beta.BetaBrowserFindInput()
            ):
                text = self._with_notes((yield from self._read(tab, input)))
                return _text.cut(
                    text, _MAX_PAGE_CHARACTERS, "Scroll, use find, or give read_page a ref."
                )
        changes = self._with_notes(_text.for_model((yield from self._act(tab, name, input))))
        return _text.cut(changes, _MAX_LINE_CHARACTERS, "Use read_page for the rest.")

    def _with_notes(self, text: str) -> str:
        notes, self._notes = self._notes, ""
        return notes + text

    def _act(self, tab: str, name: str, input: beta.BetaBrowserMemberInput) -> Steps[str]:
        act = self.tabs.act
        match input:
            case (
                beta.BetaBrowserLeftClickInput()
                | beta.BetaBrowserRightClickInput()
                | beta.BetaBrowserMiddleClickInput()
                | beta.BetaBrowserDoubleClickInput()
                | beta.BetaBrowserTripleClickInput()
            ):
                button, count = _CLICKS[name]
                aim = _aim(input.target)
                return act(
                    tab,
                    "browser_click",
                    **aim,
                    button=button,
                    count=count,
                    modifiers=input.modifiers,
                )
            case beta.BetaBrowserHoverInput() | beta.BetaBrowserMouseMoveInput():
                return act(tab, "browser_hover", **_aim(input.target))
            case beta.BetaBrowserLeftClickDragInput():
                return act(
                    tab,
                    "browser_drag",
                    **_aim(input.from_),
                    to_x=input.target.x,
                    to_y=input.target.y,
                )
            case beta.BetaBrowserScrollInput():
                notches = _DEFAULT_NOTCHES if input.scroll_amount is None else input.scroll_amount
                if not 1 <= notches <= _MAX_NOTCHES:
                    raise ToolError(f"scroll_amount must be 1 to {_MAX_NOTCHES}")
                dx, dy = (
                    sign * notches * _PIXELS_PER_NOTCH
                    for sign in _DIRECTIONS[input.scroll_direction]
                )
                return act(tab, "browser_scroll", **_aim(input.target), dx=dx, dy=dy)
            case beta.BetaBrowserScrollToInput():
                return act(tab, "browser_scroll", ref=input.target.ref)
            case beta.BetaBrowserTypeInput():
                return act(tab, "browser_type", text=input.text)
            case beta.BetaBrowserKeyInput():
                repeat = 1 if input.repeat is None else input.repeat
                if not 1 <= repeat <= _MAX_REPEAT:
                    raise ToolError(f"repeat must be 1 to {_MAX_REPEAT}")
                keys = "Space" if input.text == " " else input.text
                return act(tab, "browser_press", keys=" ".join([keys] * repeat))
            case beta.BetaBrowserFormInputInput():
                return self._set_value(tab, input.target.ref, input.value)
            case beta.BetaBrowserFileUploadInput():
                return self._upload(tab, input)
        raise ToolError(f"{name} is not available in this browser.")

    def _close(self, tab: str) -> Steps[None]:
        reply = yield from call("browser_action", tab=tab, action="close")
        if f"{tab} is still open" in reply.text:
            raise ToolError(
                "The tab is still open, as its page warns of unsaved changes. Close it again to lose them."
            )

    def _navigate(self, tab: str, url: str) -> Steps[BetaBrowserNavigateResult]:
        if url in ("back", "forward", "reload"):
            reply = yield from self.tabs.act(tab, "browser_action", action=url)
        else:
            reply = yield from self.tabs.act(tab, "browser_navigate", url=url)
        status, notes = _text.arrival(reply)
        if self.tabs.has_declined or (status is None and _text.has_stayed(notes)):
            raise ToolError(f"The tab is still on its page. {in_members_words(notes)}".rstrip())
        self._notes = in_members_words(notes)
        yield from self.tabs.refresh()
        page = self.tabs.entry(tab)
        return BetaBrowserNavigateResult(
            url=page["url"], title=page["title"] or None, status=status
        )

    def _read(
        self,
        tab: str,
        input: beta.BetaBrowserReadPageInput
        | beta.BetaBrowserGetPageTextInput
        | beta.BetaBrowserFindInput,
    ) -> Steps[str]:
        match input:
            case beta.BetaBrowserFindInput():
                return (yield from self._find(tab, input.query))
            case beta.BetaBrowserGetPageTextInput():
                return _text.without_refs(
                    (yield from self._whole_page(tab, None, _MAX_PAGE_CHARACTERS * 2))
                )
            case beta.BetaBrowserReadPageInput(filter="interactive"):
                return _text.only_controls(
                    (yield from self._whole_page(tab, input.ref, _MAX_SEARCHED_CHARACTERS))
                )
        if input.filter == "all" or input.ref:
            return (yield from self._whole_page(tab, input.ref, _MAX_PAGE_CHARACTERS))
        return _text.for_model((yield from self.tabs.read(tab, "browser_snapshot")).text)

    def _whole_page(self, tab: str, ref: str | None, limit: int) -> Steps[str]:
        """Joins the parts of a snapshot, until they have passed `limit` characters."""
        first = yield from self.tabs.read(tab, "browser_snapshot", ref=ref or None)
        text, count = _text.split_footer(first.text)
        number = 1
        while number < count:
            if len(text) > limit:
                return f"{text}\n[The rest of the page was not read.]"
            number += 1
            try:
                reply = yield from self.tabs.read(
                    tab, "browser_snapshot", ref=ref or None, page=number
                )
            except ApiError as error:
                # The page has become shorter since its parts were counted.
                if error.code == "invalid_argument":
                    break
                raise
            part, count = _text.split_footer(reply.text)
            text += "\n" + _text.without_heading(part)
        return text

    def _find(self, tab: str, description: str) -> Steps[str]:
        """Agora finds lines that have every word, but a model describes an element in words of its own."""
        found = (yield from self.tabs.read(tab, "browser_find", query=description)).text
        if _text.has_matches(found):
            return found
        page = yield from self._whole_page(tab, None, _MAX_SEARCHED_CHARACTERS)
        closest = _text.closest_controls(page, description)
        return (
            "\n".join(["No line has all of those words. These have some:", *closest])
            if closest
            else found
        )

    def _control(self, tab: str, ref: str) -> Steps[_text.Control | None]:
        return _text.control(
            (yield from self.tabs.read(tab, "browser_snapshot", ref=ref)).text, ref
        )

    def _set_value(self, tab: str, ref: str, value: str | float | bool) -> Steps[str]:
        if isinstance(value, bool):
            text = str(value).lower()
        else:
            text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        control = yield from self._control(tab, ref)
        if control and control.role in _TICKED_ROLES:
            return (yield from self._tick(tab, ref, control, text.lower()))
        if control and "options" in control.states:
            return (yield from self.tabs.act(tab, "browser_select", ref=ref, values=[text]))
        return (yield from self.tabs.act(tab, "browser_fill", ref=ref, text=text))

    def _tick(self, tab: str, ref: str, before: _text.Control, value: str) -> Steps[str]:
        if value not in ("true", "false"):
            raise ToolError(f"{ref} is a {before.role}, so its value must be true or false.")
        is_wanted = value == "true"
        if ("checked" in before.states) == is_wanted and "mixed" not in before.states:
            return "It had that value already."
        changes = yield from self.tabs.act(tab, "browser_click", ref=ref)
        try:
            after = yield from self._control(tab, ref)
        except ApiError:
            # The click has replaced the control, as the changes show.
            return changes
        if after and ("checked" in after.states) != is_wanted:
            raise ToolError(f"A click did not set {ref} to {value}. {_text.for_model(changes)}")
        return changes

    def _upload(self, tab: str, input: beta.BetaBrowserFileUploadInput) -> Steps[str]:
        """The paths are of this machine, where the SDK's file policy has checked them."""
        if input.document_ids or not input.paths:
            raise ToolError("Give paths. This browser cannot upload documents by id.")
        files = []
        for local in input.paths:
            # A folder for each file keeps its name, and replaces nothing.
            files.append(f"Uploads/{secrets.token_hex(8)}/{Path(local).name}")
            yield Upload(local, files[-1])
        return (yield from self.tabs.act(tab, "browser_upload", ref=input.target.ref, files=files))

    def _read_log(self, tab: str, member: str) -> Steps[str]:
        entries = _text.log_entries((yield from self.tabs.read(tab, "browser_logs")).text)
        new = _text.new_entries(self._logs.get((tab, member), []), entries)
        open_tabs = {entry["tab_id"] for entry in self.tabs.entries()}
        self._logs = {key: log for key, log in self._logs.items() if key[0] in open_tabs}
        self._logs[tab, member] = entries
        return "\n".join(
            entry for entry in new if _text.is_console(entry) == (member == "read_console")
        )
