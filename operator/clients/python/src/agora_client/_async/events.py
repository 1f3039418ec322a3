"""Follows a workspace's log by long polls, which every front door lets through."""

import math
import time
from collections.abc import AsyncGenerator, Sequence
from typing import cast

from .. import types
from .._errors import AgoraError, ApiError
from .._replies import backoff, is_outage
from .._results import Gap
from .._runtime import async_sleep
from .connection import AsyncConnection, Query

LONGEST_WAIT = 25.0
# A poll that is silent for this much longer than its wait has lost its connection.
GRACE = 15.0
SUSPENDED_PAUSE = 2.0
LONGEST_OUTAGE = 300.0


def event_query(
    workspace: str, since: int | None, last: int | None, kinds: str | Sequence[str]
) -> Query:
    joined = kinds if isinstance(kinds, str) else ",".join(kinds)
    return {"workspace": workspace, "since": since, "last": last, "types": joined or None}


async def read_page(connection: AsyncConnection, query: Query) -> types.EventPage:
    return cast(types.EventPage, await connection.json("GET", "/v1/events", query=query))


async def follow(
    connection: AsyncConnection, query: Query, timeout: float | None
) -> AsyncGenerator[types.Event | Gap, None]:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    # Only this first read wakes the workspace. Later ones would undo every suspend.
    page: types.EventPage | None = await read_page(connection, query)
    while page is not None:
        if gap := page.get("gap"):
            yield {"type": "gap", "id": gap["to"], "from": gap["from"], "to": gap["to"]}
        for event in page["items"]:
            yield event
        later = {**query, "since": page["next"], "last": None, "wake": 0}
        page = await _poll(connection, later, deadline)


async def _poll(
    connection: AsyncConnection, query: Query, deadline: float
) -> types.EventPage | None:
    """Gives None at the deadline. A read changes nothing, so it is repeated after any outage."""
    failures = 0
    failing_since = None
    while (left := deadline - time.monotonic()) > 0:
        wait = min(left, LONGEST_WAIT)
        try:
            return await read_page(
                connection.changed(retries=0, timeout=wait + GRACE),
                {**query, "wait_ms": math.ceil(wait * 1000)},
            )
        except AgoraError as error:
            now = time.monotonic()
            if isinstance(error, ApiError) and error.code == "suspended":
                failing_since = None
                pause = SUSPENDED_PAUSE
            else:
                failing_since = failing_since or now
                pause = backoff(failures)
                failures += 1
                # Ending quietly in an outage would claim that nothing has happened.
                give_up_at = min(deadline, failing_since + LONGEST_OUTAGE)
                if not is_outage(error) or now + pause >= give_up_at:
                    raise
        await async_sleep(max(0, min(pause, deadline - now)))
    return None
