"""What a browser toolset remembers between calls: its cursor's tabs, and what has happened in them."""

from __future__ import annotations

from contextlib import suppress

from anthropic.tools import ToolError
from anthropic.tools.browser import BetaBrowserState, BetaDialogDismissed, TabMissingError
from anthropic.types.beta import BetaBrowserStateChangeTabOpenedParam, BetaBrowserStateTabEntryParam

from .. import AgoraError, ApiError, ToolResult
from .._steps import Steps, call
from . import _text

# The API takes no more in one report.
_MAX_TABS = 100
# A page can open dialogs in a loop.
_MAX_DIALOGS = 10
_ACCEPTABLE = ("confirm", "beforeunload")


class Tabs:
    """A toolset sees only its own cursor's tabs, and names the tab in every call."""

    def __init__(self) -> None:
        self.active: str | None = None
        self._cursor: str | None = None
        self._pages: dict[str, tuple[str, str]] | None = None
        self._opened: list[str] = []
        self._dismissed: list[BetaDialogDismissed] = []
        # The latest action, with the question that it raised, if the answer was no.
        self._declined: tuple[object, _text.Dialog] | None = None

    def refresh(self) -> Steps[None]:
        reply = yield from call("browser_tabs")
        listed = {f"tab:{tab['id']}": tab for tab in reply.data["items"]}
        # The data names each owner, but only the text says which of them is the caller.
        known_own = _text.own_tab(reply.text) or self.active
        if self._cursor is None and known_own in listed:
            self._cursor = listed[known_own]["owner"]
        own = {
            id: tab for id, tab in listed.items() if self._cursor and tab["owner"] == self._cursor
        }
        pages = {id: (tab["title"], tab["url"]) for id, tab in own.items()}
        if self._pages is not None:
            self._opened += [tab for tab in pages if tab not in self._pages]
        self._pages = pages
        if self.active not in pages:
            current = [id for id, tab in own.items() if tab["current"]]
            self.active = (current or list(pages))[-1] if pages else None

    def entry(self, tab: str) -> BetaBrowserStateTabEntryParam:
        if self._pages is None or tab not in self._pages:
            raise TabMissingError
        title, url = self._pages[tab]
        return {"tab_id": tab, "title": title, "url": url, "active": tab == self.active}

    def entries(self) -> list[BetaBrowserStateTabEntryParam]:
        tabs = list(self._pages or ())
        others = [tab for tab in tabs if tab != self.active][-(_MAX_TABS - 1) :]
        return [self.entry(tab) for tab in tabs if tab == self.active or tab in others]

    def state(self) -> Steps[BetaBrowserState]:
        """The SDK ends the run if this raises, so the last known tabs stand in while Agora cannot be asked."""
        with suppress(AgoraError):
            yield from self.refresh()
        opened = [
            BetaBrowserStateChangeTabOpenedParam(type="tab_opened", tab_id=tab)
            for tab in self._opened
        ]
        state = BetaBrowserState(tabs=self.entries(), state_changes=[*opened, *self._dismissed])
        self._opened, self._dismissed = [], []
        return state

    def open(self) -> Steps[str]:
        opened = yield from call("browser_open")
        self.active = tab = f"tab:{opened.data['tab']}"
        yield from self.refresh()
        return tab

    def choose(self, named: str | None) -> Steps[str]:
        """The tab that a member acts on. A model expects a browser to have one, so the first is opened for it."""
        if self._pages is None or (named or self.active) not in self._pages:
            yield from self.refresh()
        if named:
            return self.entry(named)["tab_id"]
        return self.active or (yield from self.open())

    def read(self, tab: str, tool: str, **arguments: object) -> Steps[ToolResult]:
        """Calls a tool. A dialog that refuses it is dismissed, since no member can answer one."""
        try:
            return (yield from call(tool, tab=tab, **arguments))
        except ApiError as error:
            dialog, _ = _text.take_dialog(error.message)
            if dialog is None:
                raise
            yield from self._answer_dialogs(tab, error.message, None, None)
            raise ToolError("A dialog was in the way. Look at the page, and try again.") from error

    def act(self, tab: str, tool: str, **arguments: object) -> Steps[str]:
        """Gives input, and returns what changed on the page."""
        action = (tab, tool, arguments)
        declined, self._declined = self._declined, None
        reply = yield from self.read(tab, tool, **arguments)
        approved = declined[1] if declined and declined[0] == action else None
        text = yield from self._answer_dialogs(tab, reply.text, action, approved)
        return f"{reply.note}\n{text}" if reply.note else text

    def _answer_dialogs(
        self, tab: str, reply: str, action: object, approved: _text.Dialog | None
    ) -> Steps[str]:
        """A question is declined, unless the model has read it and has at once repeated the action that raised it."""
        told = ""
        for _ in range(_MAX_DIALOGS):
            dialog, rest = _text.take_dialog(reply)
            if dialog is None:
                break
            told += rest.rstrip("\n") + "\n" if rest else ""
            accept = dialog == approved
            approved = None
            reply = (yield from call("browser_dialog", tab=tab, accept=accept)).text
            if accept:
                continue
            self._dismissed.append(BetaDialogDismissed(kind=dialog.kind, message=dialog.message))
            if action is not None and dialog.kind in _ACCEPTABLE:
                self._declined = (action, dialog)
                told += "The page asked for confirmation, and was told no. To say yes, repeat this action next.\n"
        return told + reply

    @property
    def has_declined(self) -> bool:
        """Whether the latest action raised a question, to which the answer was no."""
        return self._declined is not None
