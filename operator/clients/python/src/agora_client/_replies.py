"""Rules for reading a reply or a failure, and for deciding whether a call may be repeated."""

import json
import random
import time
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from ._errors import AgoraError, ApiError, ProxyError, TransportError

FILE_TYPE = "application/octet-stream"
LONGEST_PAUSE = 60.0


def is_json(reply: httpx.Response) -> bool:
    return bool(reply.headers.get("content-type", "").startswith("application/json"))


def is_file(reply: httpx.Response) -> bool:
    return bool(reply.headers.get("content-type") == FILE_TYPE)


def parse_object(reply: httpx.Response, body: bytes) -> Any:
    """Each of Agora's JSON replies is an object, so anything else came from another server."""
    try:
        value = json.loads(body)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise ProxyError(reply.status_code)
    return value


def refusal(reply: httpx.Response, body: Any, token: str) -> AgoraError:
    if not isinstance(body.get("error"), str) or not isinstance(body.get("code"), str):
        return ProxyError(reply.status_code)
    # A token that is only a word is a mistake, and hiding that word would garble the message.
    if len(token) >= 12:
        body["error"] = body["error"].replace(token, "[token]")
    return ApiError(body, reply.status_code, _seconds(reply.headers.get("retry-after")))


def transport_error(error: httpx.RequestError, url: str) -> TransportError:
    cause = str(error) or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return TransportError(
            f"the certificate of {url} is not trusted: {cause}. "
            "If a private authority signed it, name that in SSL_CERT_FILE or ca_file"
        )
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.PoolTimeout):
        return TransportError(f"cannot connect to {url}: {cause}")
    if isinstance(error, httpx.TimeoutException):
        return TransportError(f"{url} was silent for too long, so the call may have run")
    return TransportError(f"the connection to {url} broke, so the call may have run: {cause}")


def pause_before_retry(error: ApiError, attempt: int, retries: int) -> float | None:
    """Only `not_executed` proves that nothing was done, so anything else gets None."""
    if error.code != "not_executed" or attempt >= retries:
        return None
    pause = backoff(attempt) if error.retry_after is None else error.retry_after
    return pause if pause <= LONGEST_PAUSE else None


def backoff(attempt: int) -> float:
    """It doubles up to 8 s, and varies so that callers refused together do not return together."""
    return 0.5 * 2.0 ** min(attempt, 4) * random.uniform(0.75, 1)


def is_outage(error: AgoraError) -> bool:
    if isinstance(error, ApiError):
        return error.status >= 500 or error.status == 429
    # A proxy with no gateway behind it may answer with any status, 404 among them.
    return isinstance(error, TransportError | ProxyError)


def _seconds(retry_after: str | None) -> float | None:
    """The header is a number of seconds or a date."""
    if retry_after is None:
        return None
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    except ValueError:
        return None
