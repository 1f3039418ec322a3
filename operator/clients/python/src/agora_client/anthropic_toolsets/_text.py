"""Reads the text of the browser tools' replies, and rewrites it for a toolset's members. Nothing here does IO."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

from ._common import in_members_words

_MAX_MATCHES = 20
_QUOTED = r'"(?:[^"\\]|\\.)*"'
# A page's own text that could pass for a ref has a backslash before it.
_REF = re.compile(r"(?<!\\)\[e\d+\] ")
_FOOTER = re.compile(r"\n\[Part \d+ of (\d+)\b.*\]\Z")
_PAGE_LINE = re.compile(r"^(?:URL: |Title: |[-+~] )", re.MULTILINE)
_DIALOG = re.compile(r"^A dialog is open: (\w+) (.*)\n?", re.MULTILINE)
_STATUS = re.compile(r"^HTTP (\d{3})$\n?", re.MULTILINE)
_SUMMARY = re.compile(r"^(?:Went \w+|Reloaded|Accepted the beforeunload)\.$\n?", re.MULTILINE)
_STAYED = re.compile(
    r"^(?:The site has not answered|Downloaded |A download is|The download of)", re.MULTILINE
)
_LOG_ENTRY = re.compile(r"^(?=console\.\w+ |uncaught |[A-Z]+ \w+:)", re.MULTILINE)
_FILLER = frozenset(
    ["a", "an", "and", "at", "for", "in", "of", "on", "or", "that", "the", "to", "with"]
)


@dataclass(frozen=True)
class Dialog:
    kind: str
    message: str


@dataclass(frozen=True)
class Control:
    role: str
    states: frozenset[str]


def split_footer(snapshot: str) -> tuple[str, int]:
    """Gives a part of a snapshot without its last line, and the number of parts that this line names."""
    footer = _FOOTER.search(snapshot)
    return (snapshot[: footer.start()], int(footer[1])) if footer else (snapshot, 1)


def split_notes(reply: str) -> tuple[str, str]:
    """Gives what Agora says at the start of a reply, and then the page's own lines."""
    page = _PAGE_LINE.search(reply)
    start = page.start() if page else len(reply)
    return reply[:start], reply[start:]


def for_model(reply: str) -> str:
    notes, page = split_notes(reply)
    page, parts = split_footer(page)
    more = (
        '\n[The page has more. Scroll, use find, or use read_page with filter "all".]'
        if parts > 1
        else ""
    )
    return in_members_words(notes) + page + more


def without_heading(part: str) -> str:
    return re.sub(r"\AURL: .*\nTitle: .*\n", "", split_notes(part)[1])


def take_dialog(reply: str) -> tuple[Dialog | None, str]:
    """Gives the dialog that a reply names, and the reply without that line."""
    notes, page = split_notes(reply)
    notes = re.sub(r"\AThe script is paused\. ", "The script's value is not known.\n", notes)
    line = _DIALOG.search(notes)
    if line is None:
        return None, reply
    quoted = re.match(_QUOTED, line[2])
    message = quoted[0] if quoted else line[2]
    try:
        message = json.loads(message)
    except ValueError:
        # The message was cut short, or has an escape that JSON lacks.
        message = message.strip('"')
    return Dialog(line[1], message), _DIALOG.sub("", notes) + page


def arrival(reply: str) -> tuple[int | None, str]:
    """Gives a navigation's HTTP status, and those of its notes that are news."""
    notes = split_notes(reply)[0]
    status = _STATUS.search(notes)
    return (int(status[1]) if status else None), _SUMMARY.sub("", _STATUS.sub("", notes))


def has_stayed(notes: str) -> bool:
    """Whether a navigation led to a download, or has had no answer."""
    return _STAYED.search(notes) is not None


def own_tab(listing: str) -> str | None:
    """A page cannot forge the mark, since `owner=` follows its title and address."""
    line = re.search(r"^\[(tab:\d+)\] .* \(you\)[a-z ()]*$", listing, re.MULTILINE)
    return line[1] if line else None


def only_controls(snapshot: str) -> str:
    """Keeps the notes, the heading and the lines that have a ref."""
    notes, page = split_notes(snapshot)
    lines = page.split("\n")
    return notes + "\n".join(lines[:2] + [line for line in lines[2:] if _REF.search(line)])


def without_refs(snapshot: str) -> str:
    return re.sub(r"\\(?=\[e\d+\])", "", _REF.sub("", snapshot))


def control(snapshot: str, ref: str) -> Control | None:
    line = re.search(rf"(?<!\\)\[{re.escape(ref.strip('[] '))}\] (\S+)(.*)", snapshot)
    if line is None:
        return None
    # A name or a value may hold any word, so only what is outside quotes is a state.
    return Control(line[1], frozenset(re.split(r"[ =]", re.sub(_QUOTED, "", line[2]))))


def has_matches(found: str) -> bool:
    return re.search(r"^\d+ match", found, re.MULTILINE) is not None


def closest_controls(snapshot: str, description: str) -> list[str]:
    """The lines with a ref that share the most words with a description such as "the search bar"."""
    words = set(re.findall(r"\w+", description.lower())) - _FILLER
    lines = [line for line in snapshot.split("\n") if _REF.search(line)]
    scores = {line: sum(word in _REF.sub("", line).lower() for word in words) for line in lines}
    matches = [line for line in lines if scores[line] > 0]
    return sorted(matches, key=lambda line: -scores[line])[:_MAX_MATCHES]


def log_entries(log: str) -> list[str]:
    """An entry may have several lines. What comes before the first is Agora's own remark."""
    return [entry.rstrip("\n") for entry in _LOG_ENTRY.split(log)[1:]]


def is_console(entry: str) -> bool:
    return entry.startswith(("console.", "uncaught "))


def new_entries(earlier: list[str], now: list[str]) -> list[str]:
    """A log keeps only its latest entries, so the new ones follow the longest overlap with an earlier reading."""
    for overlap in range(min(len(earlier), len(now)), 0, -1):
        if earlier[-overlap:] == now[:overlap]:
            return now[overlap:]
    return now


def cut(text: str, limit: int, advice: str) -> str:
    if len(text) <= limit:
        return text
    ending = f"\n[Cut here. {advice}]"
    return text[: limit - len(ending)] + ending
