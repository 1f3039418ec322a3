"""The ways in which a call can fail.

Each error keeps its arguments in `args`, so that it can be pickled and sent between processes.
"""

from . import types


class AgoraError(Exception):
    """A call failed. The subclass says who ended it."""


class ApiError(AgoraError):
    """Agora refused the call, or failed at it."""

    def __init__(self, body: types.Error, status: int, retry_after: float | None = None) -> None:
        super().__init__(body, status, retry_after)
        self.code: types.Code = body["code"]
        """Later versions of Agora may add codes."""
        self.message = body["error"]
        self.status = status
        self.lock = body.get("lock")
        """With `locked`, the lock that is in the way."""
        self.retry_after = retry_after
        """How many seconds Agora asks the caller to wait before it tries again."""

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"


class ProxyError(AgoraError):
    """Something other than Agora answered, such as a proxy in front of it.

    Its page is left out, since that may echo the request's headers.
    """

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        return f"something in front of Agora {_what_it_did(self.status)} (HTTP {self.status})"


class TransportError(AgoraError):
    """The connection could not be made, broke or went silent. If it was made, the call may have run."""


def _what_it_did(status: int) -> str:
    if status == 413:
        return "refuses a request this large; raise its limit on bodies"
    if status == 504:
        return "gave up waiting for it, so the call may have run"
    if status >= 500:
        return "got no answer from it, so the call may have run"
    if status in (401, 403):
        return "refused the call"
    if 300 <= status < 400:
        return "redirects the call; check the URL, and whether it should begin with https"
    return "answered in its place; check the URL"
