"""What can go wrong. A refusal by hostd is an `APIError`, with a subclass for each of the API's codes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .models import Problem

if TYPE_CHECKING:
    from .output import Result


class CairnError(Exception):
    """The base of this module's errors."""


class ConfigError(CairnError):
    """A setting, or its CAIRN_* variable, is not valid."""


class TransportError(CairnError):
    """No answer came from hostd, so the call may or may not have been carried out."""


class CommandError(CairnError):
    """A command did not succeed. `result` has what it wrote."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message, result)
        self.result = result

    def __str__(self) -> str:
        return str(self.args[0])


class CommandTimeoutError(CommandError):
    """A command was killed by its time-out."""


class APIError(CairnError):
    """hostd refused a call. A code that this package does not know is raised as this class itself."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.code = problem.code

    def __str__(self) -> str:
        return self.problem.detail


class InvalidRequestError(APIError):
    """`problem.fields` gives the path of each invalid value."""


class UnauthenticatedError(APIError):
    """There is no token, or it is revoked, expired or unknown."""


class ForbiddenError(APIError):
    """The token's role or project does not allow the call."""


class NotFoundError(APIError):
    """There is no such object. A guest's missing file is a `GuestFileNotFoundError`."""


class NoSuchRouteError(APIError):
    """hostd lacks the call, as when it is older than this package."""


class NameTakenError(APIError):
    """`problem.existing_id` has the name."""


class InUseError(APIError):
    """Another object needs the one that was to be deleted."""


class DeletionProtectedError(APIError):
    """The object's deletion protection is on."""


class WrongStateError(APIError):
    """The object's state rules the call out, as a suspension does a command."""


class IncompatibleError(APIError):
    """A snapshot cannot be used on this host, or its guest is too old for the call."""


class DamagedError(APIError):
    """A snapshot or a record cannot be read."""


class StoreKeyUnavailableError(APIError):
    """A key of the store is missing. Nothing is damaged."""


class QuotaExceededError(APIError):
    """The project has reached a quota, such as that on its sessions or its storage."""


class NoCapacityError(APIError):
    """No host has room."""


class HostNotReadyError(APIError):
    """The host lacks something that `hostd doctor` would name."""


class TooLargeError(APIError):
    """A request, or an answer that would be held in memory, is over its limit."""


class IdempotencyKeyReusedError(APIError):
    """The key has made something from a different request."""


class GuestFailedError(APIError):
    """The guest did not boot or answer."""


class CannotRunError(APIError):
    """The program could not be started."""


class InternalError(APIError):
    """hostd failed, and its log says more."""


class UnavailableError(APIError):
    """hostd cannot serve the call now. It is worth repeating later."""


class GuestFileNotFoundError(APIError):
    """The guest has no such path."""


class GuestFileExistsError(APIError):
    """The guest has that path already."""


class GuestNotADirectoryError(APIError):
    """A part of the path is not a directory."""


class GuestIsADirectoryError(APIError):
    """The path is a directory, and the call needs a file."""


class GuestDirectoryNotEmptyError(APIError):
    """The directory can be removed only with `recursive`."""


class GuestPermissionError(APIError):
    """The guest's user may not do that."""


class GuestDiskFullError(APIError):
    """The guest's disk has no room."""


class WatchNotFoundError(APIError):
    """The guest has no such watch, as after a rollback to before it was made."""


class CursorLostError(APIError):
    """The events after a cursor are no longer in the log. The text gives the cursor to go on from."""


BY_CODE: dict[str, type[APIError]] = {
    "invalid_request": InvalidRequestError,
    "unauthenticated": UnauthenticatedError,
    "forbidden": ForbiddenError,
    "not_found": NotFoundError,
    "no_such_route": NoSuchRouteError,
    "name_taken": NameTakenError,
    "in_use": InUseError,
    "deletion_protected": DeletionProtectedError,
    "wrong_state": WrongStateError,
    "incompatible": IncompatibleError,
    "damaged": DamagedError,
    "store_key_unavailable": StoreKeyUnavailableError,
    "quota_exceeded": QuotaExceededError,
    "no_capacity": NoCapacityError,
    "host_not_ready": HostNotReadyError,
    "too_large": TooLargeError,
    "idempotency_key_reused": IdempotencyKeyReusedError,
    "cursor_lost": CursorLostError,
    "guest_failed": GuestFailedError,
    "cannot_run": CannotRunError,
    "internal": InternalError,
    "unavailable": UnavailableError,
    "file_not_found": GuestFileNotFoundError,
    "file_exists": GuestFileExistsError,
    "not_a_directory": GuestNotADirectoryError,
    "is_a_directory": GuestIsADirectoryError,
    "directory_not_empty": GuestDirectoryNotEmptyError,
    "permission_denied": GuestPermissionError,
    "disk_full": GuestDiskFullError,
    "watch_not_found": WatchNotFoundError,
}


def from_problem(problem: Problem) -> APIError:
    """Return the error that stands for a problem's code."""
    return BY_CODE.get(problem.code, APIError)(problem)
