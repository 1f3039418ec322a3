"""Reads Calc's window with pyatspi, once for each line of input, and prints the seconds and what it read.

It asks for what a snapshot has: each showing object's role, name, states, place and text, and the cells in view.
"""

import json
import sys
import time
from typing import Any

import pyatspi


def read_cells(sheet: Any, rows: int, columns: int, found: list[object]) -> None:
    table = sheet.queryTable()
    for row in range(rows):
        for column in range(columns):
            found.append(table.getAccessibleAt(row, column).queryText().getText(0, -1))


def walk(node: Any, rows: int, columns: int, found: list[object]) -> None:
    states = node.getState()
    if not states.contains(pyatspi.STATE_SHOWING):
        return
    role = node.getRole()
    box = node.queryComponent().getExtents(pyatspi.DESKTOP_COORDS)
    if box.width <= 0 or box.height <= 0 or role == pyatspi.ROLE_SEPARATOR:
        return
    found.append(node.name)
    if role == pyatspi.ROLE_TEXT:
        found.append(node.queryText().getText(0, -1))
    if role == pyatspi.ROLE_TABLE:
        read_cells(node, rows, columns, found)
    # A snapshot leaves out the items of a closed menu too.
    elif role != pyatspi.ROLE_MENU:
        for child in node:
            walk(child, rows, columns, found)


def main() -> None:
    rows, columns = map(int, sys.argv[1:])
    for _ in sys.stdin:
        started = time.perf_counter()
        found: list[object] = []
        app = next(app for app in pyatspi.Registry.getDesktop(0) if app.name == "soffice")
        for window in app:
            walk(window, rows, columns, found)
        print(
            json.dumps({"seconds": time.perf_counter() - started, "found": found[-2000:]}),
            flush=True,
        )


main()
