"""What hostd returns, under the API's own field names.

Unknown fields are ignored and states are plain strings, so that a later hostd's answers can be read.
"""

from datetime import datetime

from msgspec import Struct, field


class FieldError(Struct):
    path: str
    message: str


class Problem(Struct):
    """An error's stable `code`, and its `detail` for people."""

    code: str
    detail: str = ""
    status: int = 0
    fields: list[FieldError] = []
    existing_id: str | None = None


class Difference(Struct):
    """How a held write differs from the missed action most like it."""

    action_id: str
    fields: list[str] = []
    more_fields: int = 0
    parts: list[str] = []


class Hold(Struct):
    """A write that was refused, and would be again. `action_id` is the oldest action that holds it."""

    lane: str
    method: str
    origin: str
    path: str
    since: datetime
    action_id: str
    detail: str
    nearest: Difference | None = None


class Trouble(Struct):
    code: str
    detail: str
    since: datetime


class LastRecovery(Struct):
    """A session's latest automatic recovery. `recovered_at` is None until it runs again.

    `cause` is "host_lost", "reboot" or "crash", and `from_` is "checkpoint", "start" or "disk".
    """

    cause: str
    host_id: str
    noticed_at: datetime
    lost_ms: int
    recovered_at: datetime | None = None
    from_: str | None = field(default=None, name="from")
    checkpoint_id: str | None = None
    disk_checkpoint_id: str | None = None


class Named(Struct, kw_only=True):
    id: str
    project: str
    created_at: datetime
    name: str = ""
    labels: dict[str, str] = {}
    deleted_at: datetime | None = None


class SessionInfo(Named, kw_only=True):
    state: str
    desired_state: str
    health: str
    template_id: str
    ledger_id: str
    family_id: str
    host_id: str
    execution_id: str
    checkpoint_id: str | None = None
    policy_id: str | None = None
    ledger_mode: str | None = None
    guest_metadata: dict[str, str] = {}
    env_names: list[str] = []
    idle_timeout: str | None = None
    ttl: str | None = None
    on_destroy: str | None = None
    deadline: datetime | None = None
    on_deadline: str | None = None
    writes: str = "direct"
    promoted: bool = False
    from_disk: bool = False
    checkpoint_every: str | None = None
    recovery: str = "manual"
    recovery_point_at: datetime | None = None
    last_recovery: LastRecovery | None = None
    durability: str | None = None
    error: Problem | None = None
    troubles: list[Trouble] = []
    holds: list[Hold] = []


class CheckpointInfo(Named, kw_only=True):
    captured_from: str
    template_id: str
    ledger_id: str
    family_id: str
    digest: str
    deletion_protection: bool
    changed_bytes: int
    stored_bytes: int
    pause_ms: int
    parent_id: str | None = None
    disk_only: bool = False
    automatic: bool = False
    warm: int = 0
    warm_ready: int = 0
    durability: str | None = None


class CommandInfo(Struct):
    id: str
    command: list[str]
    detached: bool
    started_at: datetime
    pid: int
    user: str
    stdin: bool = False
    terminal: bool = False
    exit_code: int | None = None
    timed_out: bool = False


class FileEntry(Struct):
    """A path in a guest. `type` is "file", "directory", "symlink" or "other"."""

    name: str
    path: str
    type: str
    size: int
    mode: int
    owner: str
    group: str
    modified_at: datetime
    link_target: str | None = None
    resolved_path: str | None = None
    resolved_type: str | None = None
    metadata: dict[str, str] = {}


class FileEvent(Struct):
    """A "create", "write", "remove", "rename" or "chmod" under a watched directory, or "lost" for missed changes."""

    type: str
    name: str
    entry: FileEntry | None = None


class Resolution(Struct):
    happened: bool
    by: str
    at: datetime
    reason: str = ""


class Waiver(Struct):
    session_id: str
    by: str
    at: datetime
    reason: str = ""


class Action(Struct):
    """One write to the outside world. `state` is "sending", "done", "void" or "in_doubt"."""

    id: str
    state: str
    ledger_id: str
    family_id: str
    session_id: str
    method: str
    origin: str
    path: str
    lane: str
    created_at: datetime
    finished_at: datetime | None = None
    operation: str | None = None
    key: str | None = None
    status: int | None = None
    detail: str = ""
    mark: str | None = None
    resolution: Resolution | None = None
    corrected_by: str | None = None
    waivers: list[Waiver] = []


class RecordedRequest(Struct):
    body_bytes: int
    query: str = ""
    header: dict[str, list[str]] = {}
    body: bytes = b""
    partial: bool = False


class Response(Struct):
    """An action's answer, as a replay gives it."""

    status: int
    header: dict[str, list[str]] = {}
    body: bytes = b""


class ActionContent(Struct):
    """Each part is None if the ledger did not keep it."""

    request: RecordedRequest | None = None
    response: Response | None = None


class Restore(Struct):
    """A rollback. `actions_not_undone` may stop short of its count."""

    id: str
    session_id: str
    checkpoint_id: str
    created_at: datetime
    actions_not_undone: list[Action]
    actions_not_undone_count: int
    safety_checkpoint_id: str | None = None
    from_disk: bool = False


class Proposal(Struct):
    """A write that is stored, and not sent. `state` is "pending", "sent", "rejected", "withdrawn" or "expired"."""

    id: str
    state: str
    session_id: str
    original_id: str
    staged: bool
    method: str
    origin: str
    path: str
    fingerprint: str
    body_bytes: int
    created_at: datetime
    expires_at: datetime
    operation: str | None = None
    provisional_ids: list[str] = []
    decided_by: str | None = None
    decided_at: datetime | None = None
    reason: str = ""
    action_id: str | None = None
    action_state: str | None = None
    status: int | None = None


class ProposedWrite(Struct):
    """What a proposal would send, but for the rule's credential. `from_` and `to` are for email."""

    protocol: str
    host: str
    port: int
    tls: bool
    method: str = ""
    authority: str = ""
    target: str = ""
    header: dict[str, list[str]] = {}
    login: str = ""
    from_: str = field(default="", name="from")
    to: list[str] = []
    body: bytes = b""


class Promotion(Struct):
    """What a promotion sent, or would send. Only a dry run has an `obstacle`."""

    session_id: str
    promoted: bool
    proposals: list[Proposal]
    rejected: int
    obstacle: str | None = None
    begun: bool = False


class DiffSide(Struct):
    kind: str
    id: str
    name: str


class FileState(Struct):
    type: str
    size: int
    mode: int
    uid: int
    gid: int
    link_target: str | None = None


class FileDiff(Struct):
    """`change` is "added", "removed" or "changed". `path` is escaped as in a Go string."""

    path: str
    change: str
    fields: list[str] = []
    a: FileState | None = None
    b: FileState | None = None


class ProposalDiff(Struct):
    change: str
    fields: list[str] = []
    a: Proposal | None = None
    b: Proposal | None = None


class Diff(Struct):
    """What is added is only in `b`, and what is removed is only in `a`."""

    a: DiffSide
    b: DiffSide
    files: list[FileDiff]
    files_truncated: bool
    proposals: list[ProposalDiff]
    proposals_omitted: bool


class Event(Struct):
    """One change, and who made it. Pass `cursor` as `since` to get the events after it."""

    id: str
    type: str
    timestamp: datetime
    actor: str
    cursor: str
    project: str | None = None
    object_id: str | None = None
    object_name: str | None = None
    session_id: str | None = None
    data: dict[str, str] = {}


class Webhook(Named, kw_only=True):
    url: str
    secret_id: str
    cluster: bool
    backlog: int
    events: list[str] = []
    missed: int = 0
    delivered_at: datetime | None = None
    last_error: str | None = None
    failing_since: datetime | None = None
