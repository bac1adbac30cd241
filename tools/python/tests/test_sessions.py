import time
from datetime import UTC, datetime, timedelta

import pytest
from cairn import errors


def test_a_name_stays_text(client, session):
    for suffix in ("/env", "?x=1", "#x", "%2Fenv"):
        with pytest.raises(errors.NotFoundError):
            client.sessions.get(session.id + suffix)
    for ref in ("", ".", ".."):
        with pytest.raises(ValueError, match="not a name"):
            client.sessions.get(ref)


def test_refusals_are_typed(client, session):
    with pytest.raises(errors.NameTakenError) as taken:
        client.sessions.create("base", name=session.name)
    assert taken.value.problem.existing_id == session.id
    with pytest.raises(errors.InvalidRequestError) as invalid:
        client.sessions.create("base", ttl=-1)
    assert [field.path for field in invalid.value.problem.fields] == ["ttl"]
    with pytest.raises(errors.InvalidRequestError, match="polcy"):
        client.sessions.create("base", polcy="agent")


def test_a_session_has_its_environment(session):
    assert session.env() == {"MODE": "test"}
    assert session.exec(["sh", "-c", "echo $MODE $MORE"], env={"MORE": "too"}).stdout == "test too\n"


def test_a_deadline_moves_and_goes(session):
    session.update(deadline_in=timedelta(days=2))
    assert session.info.deadline > datetime.now(UTC) + timedelta(days=1)
    session.update(deadline_in=36000)
    assert timedelta(hours=9) < session.info.deadline - datetime.now(UTC) < timedelta(hours=11)
    session.update(deadline_in="")
    assert session.refresh().deadline is None


def test_a_suspended_session_keeps_its_memory(session):
    session.files.write("/dev/shm/note", "kept")
    session.suspend()
    assert session.info.state == "suspended"
    with pytest.raises(errors.WrongStateError):
        session.exec(["true"])
    session.resume()
    assert session.files.read_text("/dev/shm/note") == "kept"


def test_leaving_a_block_keeps_what_was_named_and_trashes_the_rest(client):
    labels = {"test": "a&b=c d"}
    options = {"labels": labels, "on_destroy": "purge", "idempotency_key": "block"}
    with pytest.raises(ZeroDivisionError), client.sessions.create("base", **options) as session:
        assert client.sessions.create("base", **options).id == session.id
        scratch, golden = session.checkpoint(), session.checkpoint("golden")
        (unnamed,) = scratch.fork(labels=labels, env={"N": "1"})
        (named,) = scratch.fork(labels=labels)
        client.sessions.get(named.id).update(name="kept")
        trashed, protected = unnamed.checkpoint(), session.checkpoint()
        protected.update(deletion_protection=True)
        since = session.info.created_at - timedelta(seconds=1)
        listed = client.sessions.list(labels=labels, newest_first=True, page_size=1, since=since)
        assert [found.id for found in listed] == [named.id, unnamed.id, session.id]
        raise ZeroDivisionError
    family = session.info.family_id
    assert [found.name for found in client.sessions.list(labels=labels)] == ["kept"]
    assert {found.id for found in client.checkpoints.list(lineage=family)} == {golden.id, protected.id}
    # Only the first session asked for a purge, so the fork's checkpoint and its last state can be had back.
    trash = list(client.checkpoints.list(lineage=family, deleted=True))
    assert [found.info.captured_from for found in trash] == [unnamed.id] * 2
    assert client.checkpoints.undelete(trashed.id).info.deleted_at is None
    named.delete(purge=True)

    golden.update(deletion_protection=True)
    with pytest.raises(errors.DeletionProtectedError):
        golden.delete()
    golden.update(deletion_protection=False)
    golden.delete()
    assert client.checkpoints.undelete("golden").id == client.checkpoints.get("golden").id == golden.id


def test_forks_that_cannot_all_start_leave_none(client, session, hostd):
    ready = session.checkpoint()
    with pytest.raises(ValueError, match="name_prefix"):
        ready.fork(2, name="twin")
    before = {found.id for found in client.sessions.list()}
    hostd.patch("/v1/project", json={"max_sessions": len(before) + 1}).raise_for_status()
    try:
        with pytest.raises(errors.QuotaExceededError):
            ready.fork(2)
    finally:
        hostd.patch("/v1/project", json={"max_sessions": 0}).raise_for_status()
    assert {found.id for found in client.sessions.list()} == before


def test_a_checkpoint_keeps_a_vm_warm(session):
    ready = session.checkpoint(warm=1)
    assert ready.info.warm == 1
    patience = time.monotonic() + 600
    while ready.refresh().warm_ready == 0:
        assert time.monotonic() < patience, "the pool never filled"
        time.sleep(0.1)
    ready.update(warm=0)
    assert ready.info.warm == 0
