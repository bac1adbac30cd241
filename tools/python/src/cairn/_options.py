"""Callers' arguments, and their spelling in the API."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal, TypedDict

Duration = float | timedelta | str
"""Seconds, a timedelta, or text such as "90s" or "7d"."""

Fields = Mapping[str, object]

_DURATIONS = {"checkpoint_every", "deadline_in", "idle_timeout", "timeout", "ttl", "wait"}
_REFERENCES = {"action", "checkpoint", "host", "ledger", "policy", "secret", "session", "template"}


class SessionChanges(TypedDict, total=False):
    """What can be changed in a session. "" removes a policy or a duration, and None is as if left out."""

    name: str | None
    labels: Mapping[str, str] | None
    policy: str | None
    idle_timeout: Duration | None
    ttl: Duration | None
    on_destroy: Literal["trash", "purge"] | None
    deadline_in: Duration | None
    on_deadline: Literal["delete", "suspend", "pause"] | None
    writes: Literal["direct", "staged"] | None
    checkpoint_every: Duration | None
    recovery: Literal["manual", "automatic"] | None


class SessionOptions(SessionChanges, total=False):
    """What a new session or fork can be given. `from_disk` boots its source's disk, and leaves the memory out."""

    name_prefix: str | None
    env: Mapping[str, str] | None
    guest_metadata: Mapping[str, str] | None
    host: str | None
    from_disk: bool | None


class CommandOptions(TypedDict, total=False):
    """`timeout` kills the command and all that it started. The guest counts it."""

    env: Mapping[str, str] | None
    dir: str | None
    user: str | None
    timeout: Duration | None


class Filters(TypedDict, total=False):
    """What narrows a list. `lineage` is a session or a checkpoint, which stands for its family."""

    labels: Mapping[str, str] | None
    since: datetime | None
    until: datetime | None
    template: str | None
    lineage: str | None
    newest_first: bool
    page_size: int | None


class EventFilters(TypedDict, total=False):
    """`since` is a cursor, a time or "now". `type` is such as "session.*". `object` is an ID or a name."""

    since: str | datetime | None
    type: str | Sequence[str] | None
    object: str | None
    cluster: bool


class WebhookChanges(TypedDict, total=False):
    """What can be changed in a webhook. No `events` means all of them."""

    name: str | None
    labels: Mapping[str, str] | None
    url: str | None
    secret: str | None
    events: Sequence[str] | None


def body(fields: Fields) -> dict[str, object]:
    """Spell arguments as a JSON object's members, leaving out those that are None."""
    return {
        f"{name}_id" if name in _REFERENCES else name: _spell(name, value)
        for name, value in fields.items()
        # A host of 0.1.0 refuses from_disk, even if it is false.
        if value is not None and (name, value) != ("from_disk", False)
    }


def query(fields: Fields) -> tuple[tuple[str, str], ...]:
    """Spell arguments as a query's parameters, leaving out those that are None or False."""
    pairs = []
    for name, given in fields.items():
        name = {"labels": "label", "page_size": "limit"}.get(name, name)
        value = _spell(name, given)
        if isinstance(value, dict):
            for key, text in value.items():
                if "=" in key:
                    raise ValueError(f'the {name} key {key!r} cannot hold "="')
                pairs.append((name, f"{key}={text}"))
        elif isinstance(value, list | tuple):
            pairs.extend((name, str(item)) for item in value)
        elif value is not None and value is not False:
            pairs.append((name, "true" if value is True else str(value)))
    return tuple(pairs)


def _spell(name: str, value: object) -> object:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if name in _DURATIONS and isinstance(value, int | float):
        return f"{value:.9f}".rstrip("0").rstrip(".") + "s"
    if name == "mode" and isinstance(value, int):
        return f"{value:o}"
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    return value
