"""Puts ids and file names into addresses, so that no value can lead to another route."""

import os
import re
from pathlib import PurePosixPath
from urllib.parse import quote

HomePath = str | PurePosixPath
"""A path relative to a workspace's home folder."""


def segment(what: str, value: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a string, not {type(value).__name__}")
    # Proxies resolve `.` and `..` however they are written, so those cannot be sent.
    if value in ("", ".", "..") or "/" in value:
        raise ValueError(f"{value!r} cannot be {what}")
    return quote(value, safe="")


def workspace_route(workspace: str) -> str:
    return "/v1/workspaces/" + segment("a workspace's id", workspace)


def cursor_route(cursor: str) -> str:
    return "/v1/cursors/" + segment("a cursor's id", cursor)


def files_route(workspace: str, path: HomePath) -> str:
    names = [segment("part of a path in home", name) for name in names_in(path)]
    return "/".join([workspace_route(workspace), "files", *names])


def names_in(path: HomePath) -> list[str]:
    """Gives the names along a path. Home itself has none."""
    text = os.fspath(path)
    if text.startswith("/"):
        raise ValueError(f"{text!r} must be relative to the workspace's home folder")
    # Python holds a byte that is not UTF-8 as a surrogate, and Agora as U+FFFD and two hex digits.
    text = re.sub("[\udc80-\udcff]", lambda byte: f"\ufffd{ord(byte[0]) - 0xDC00:02X}", text)
    return [name for name in text.removeprefix("~/").split("/") if name not in ("", ".")]
