"""The API's routes, and the parts of its answers that callers never see."""

from enum import Enum
from typing import Generic, TypeVar
from urllib.parse import quote

from msgspec import Struct

from .models import FileEvent, Problem, SessionInfo

T = TypeVar("T")


class Route(Enum):
    """Every call that this package makes. A test compares them with the OpenAPI document."""

    CREATE_SESSION = "POST sessions"
    LIST_SESSIONS = "GET sessions"
    GET_SESSION = "GET sessions/{}"
    UPDATE_SESSION = "PATCH sessions/{}"
    DELETE_SESSION = "DELETE sessions/{}"
    GET_ENV = "GET sessions/{}/env"
    ROLL_BACK = "POST sessions/{}/restores"
    WAIVE = "POST sessions/{}/waivers"
    FORK = "POST sessions/{}/forks"

    START_COMMAND = "POST sessions/{}/commands"
    LIST_COMMANDS = "GET sessions/{}/commands"
    READ_OUTPUT = "GET sessions/{}/commands/{}/output"
    WRITE_INPUT = "POST sessions/{}/commands/{}/input"
    SIGNAL = "POST sessions/{}/commands/{}/signal"
    RESIZE = "POST sessions/{}/commands/{}/resize"

    READ_FILE = "GET sessions/{}/files/content"
    WRITE_FILE = "PUT sessions/{}/files/content"
    STAT = "GET sessions/{}/files/entry"
    REMOVE = "DELETE sessions/{}/files/entry"
    LIST_FILES = "GET sessions/{}/files/entries"
    MAKE_DIRECTORY = "POST sessions/{}/files/directories"
    MOVE = "POST sessions/{}/files/move"
    WATCH = "POST sessions/{}/files/watches"
    READ_EVENTS = "GET sessions/{}/files/watches/{}/events"
    UNWATCH = "DELETE sessions/{}/files/watches/{}"

    CALL_PORT = "* sessions/{}/ports/{}/"
    OPEN_TUNNEL = "GET sessions/{}/tunnels/{}"

    CREATE_CHECKPOINT = "POST checkpoints"
    LIST_CHECKPOINTS = "GET checkpoints"
    GET_CHECKPOINT = "GET checkpoints/{}"
    UPDATE_CHECKPOINT = "PATCH checkpoints/{}"
    DELETE_CHECKPOINT = "DELETE checkpoints/{}"
    UNDELETE_CHECKPOINT = "POST checkpoints/{}/undelete"

    LIST_ACTIONS = "GET actions"
    GET_ACTION = "GET actions/{}"
    GET_ACTION_CONTENT = "GET actions/{}/content"
    RESOLVE = "POST actions/{}/resolve"
    RELEASE = "POST actions/{}/release"

    LIST_PROPOSALS = "GET proposals"
    GET_PROPOSAL = "GET proposals/{}"
    GET_PROPOSED_WRITE = "GET proposals/{}/write"
    APPROVE = "POST proposals/{}/approve"
    REJECT = "POST proposals/{}/reject"
    PROMOTE = "POST promotions"
    ABANDON_PROMOTION = "DELETE promotions/{}"
    DIFF = "GET diff"

    LIST_EVENTS = "GET events"
    FOLLOW_EVENTS = "GET events/stream"
    CREATE_WEBHOOK = "POST webhooks"
    LIST_WEBHOOKS = "GET webhooks"
    GET_WEBHOOK = "GET webhooks/{}"
    UPDATE_WEBHOOK = "PATCH webhooks/{}"
    DELETE_WEBHOOK = "DELETE webhooks/{}"

    def __init__(self, pattern: str) -> None:
        self.method, self.template = pattern.split()

    def path(self, *refs: str) -> str:
        for ref in refs:
            # These would name some other route.
            if ref in ("", ".", ".."):
                raise ValueError(f"{ref!r} is not a name or an ID")
        return "/v1/" + self.template.format(*(quote(ref, safe="") for ref in refs))


class Page(Struct, Generic[T]):
    items: list[T] | None
    next_cursor: str = ""


class SessionEnv(Struct):
    env: dict[str, str] = {}
    inherited: dict[str, str] = {}


class Forks(Struct):
    sessions: list[SessionInfo]
    refusal: Problem | None = None


class Chunk(Struct):
    stream: str
    data: bytes


class Output(Struct):
    next_offset: int
    chunks: list[Chunk] = []
    dropped: int = 0
    exit_code: int | None = None
    timed_out: bool = False


class Watch(Struct):
    id: str
    path: str


class FileEvents(Struct):
    events: list[FileEvent] | None
    next_offset: int
    lost: bool = False
