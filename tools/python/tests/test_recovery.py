import time

import msgspec
import pytest
from cairn import errors, models


def test_a_recovery_point_is_listed_apart_until_it_is_named(client):
    with client.sessions.create("base", checkpoint_every=3600, recovery="automatic", on_destroy="purge") as session:
        assert (session.info.recovery, session.info.recovery_point_at) == ("automatic", None)
        with pytest.raises(errors.InvalidRequestError, match="least interval"):
            session.update(checkpoint_every=0.01)
        session.exec(["touch", "/note"])
        session.update(checkpoint_every=1)
        patience = time.monotonic() + 600
        while session.refresh().recovery_point_at is None:
            assert time.monotonic() < patience, session.info
            time.sleep(0.1)
        # So that no more points come to push the newest out.
        session.update(checkpoint_every="1h")
        point, *_ = client.checkpoints.list(session=session.id, automatic=True, newest_first=True)
        assert point.info.automatic
        assert list(client.checkpoints.list(session=session.id)) == []

        point.update(name="was-a-point")
        session.update(checkpoint_every="", recovery="manual")
        assert (session.info.checkpoint_every, session.info.recovery) == (None, "manual")
        (kept,) = client.checkpoints.list(session=session.id)
        assert (kept.id, kept.name, kept.info.automatic) == (point.id, "was-a-point", False)
        kept.delete(purge=True)


def test_a_rollback_from_disk_keeps_the_files_and_not_the_memory(client):
    with client.sessions.create("base", on_destroy="purge") as session:
        session.files.write("/note", "on disk")
        session.files.write("/dev/shm/note", "in memory")
        assert session.rollback(session.checkpoint(), discard=True, from_disk=True).from_disk
        assert session.files.read_text("/note") == "on disk"
        assert not session.files.exists("/dev/shm/note")


def test_a_recoverys_source_is_read_although_its_name_is_a_keyword():
    answer = """{"cause": "crash", "host_id": "h", "noticed_at": "2030-01-31T12:00:00Z", "lost_ms": 7,
        "from": "disk"}"""
    recovery = msgspec.json.decode(answer, type=models.LastRecovery)
    assert (recovery.from_, recovery.recovered_at) == ("disk", None)
