"""What an answer, or the lack of one, means."""

import contextlib
import ssl
from collections.abc import Iterator
from typing import TypeVar

import httpcore
import httpx
import msgspec

from ._config import Config
from .errors import APIError, CairnError, TransportError, from_problem
from .models import Problem

T = TypeVar("T")

MAX_BYTES = 64 << 20
"""The default limit on what a call holds in memory, since a guest chooses how much there is."""

# Together these ride out half a minute, enough for hostd to restart.
RETRY_PAUSES = tuple(min(0.1 * 2**attempt, 3.0) for attempt in range(14))
RETRY_STATUSES = (502, 503, 504)

NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout)


def decode(config: Config, response: httpx.Response, model: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content, type=model)
    except msgspec.DecodeError as error:
        raise _not_hostd(config, f"cannot be read ({error})") from None


def refusal(config: Config, response: httpx.Response) -> CairnError:
    """Only hostd's own problems get a code, so that a proxy's 404 is never taken for "not found"."""
    if response.headers.get("Content-Type", "").startswith("application/problem+json"):
        with contextlib.suppress(msgspec.DecodeError):
            return from_problem(msgspec.json.decode(response.content, type=Problem))
    return _not_hostd(config, f"is {response.status_code} {response.reason_phrase}, {response.content[:200]!r}")


def too_large(detail: str) -> APIError:
    return from_problem(Problem("too_large", detail))


def is_lasting(error: BaseException) -> bool:
    """Report whether a failure to connect would be the same however long one waited."""
    return _caused_by(error, ssl.SSLCertVerificationError) or _caused_by(error, PermissionError)


@contextlib.contextmanager
def explained(config: Config) -> Iterator[None]:
    """Add the way out to a failure of the connection."""
    try:
        yield
    except (httpx.RequestError, httpcore.NetworkError) as error:
        at = f"hostd at {config.endpoint} ({str(error) or type(error).__name__})"
        if _caused_by(error, ssl.SSLCertVerificationError):
            message = f"cannot trust {at}: give its CA certificate as ca_cert or CAIRN_CA_CERT"
        elif config.socket and _caused_by(error, PermissionError):
            message = f"cannot use {at}: join the cairn group with `sudo usermod -aG cairn $USER`, then log in again"
        elif isinstance(error, NOT_SENT):
            message = f"cannot reach {at}: start it with `sudo hostd serve`, or set CAIRN_ENDPOINT to one that runs"
        else:
            message = f"lost the connection to {at}"
        raise TransportError(message) from error


def _not_hostd(config: Config, fault: str) -> TransportError:
    return TransportError(f"the answer from {config.endpoint} {fault}: check that hostd is running at that endpoint")


def _caused_by(error: BaseException | None, kind: type[BaseException]) -> bool:
    # Only these wrap the system's error. Beyond it lies whatever the caller was handling.
    while isinstance(error, httpx.RequestError | httpcore.NetworkError):
        error = error.__cause__ or error.__context__
    return isinstance(error, kind)
