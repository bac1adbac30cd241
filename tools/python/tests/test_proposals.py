import pytest
from cairn import errors


def draft(session, text):
    session.exec(["wget", "-qO-", "--post-data", text, "http://pay.test/drafts"], check=True)


def test_of_two_staged_live_forks_only_the_promoted_ones_writes_arrive(client, session, harness):
    first, second = session.fork(2, writes="staged", ledger_mode="independent", on_destroy="purge")
    with first, second:
        first.wait_durable()
        assert (first.info.writes, first.info.durability) == ("staged", "durable")
        draft(first, "loser")
        for text in ("approved", "rejected", "promoted"):
            draft(second, text)
        approved, rejected, promoted = second.proposals()
        assert client.proposals.content(approved).body == b"approved"
        draft(second, promoted.original_id)
        second.files.write("/compared/note", "hello")

        diff = client.diff(first, second.name, path="/compared")
        assert ("added", "/compared/note") in [(file.change, file.path) for file in diff.files]
        assert [(pair.change, pair.fields) for pair in diff.proposals] == [("changed", ["content"])] + [
            ("added", [])
        ] * 3
        assert "provisional ID" in second.promote(dry_run=True).obstacle
        with pytest.raises(errors.WrongStateError):
            second.promote()
        second.abandon_promotion()
        with pytest.raises(errors.InvalidRequestError):
            second.update(writes="later")
        assert harness.get("/drafts").json() == 0

        assert client.proposals.approve(approved).state == "sent"
        assert client.proposals.reject(rejected.id, reason="no").reason == "no"
        with pytest.raises(errors.WrongStateError):
            second.promote(force=True, only=[])
        assert harness.get("/drafts").json() == 1
        promotion = second.promote(force=True, only=second.proposals())
        assert (len(promotion.proposals), promotion.rejected, harness.get("/drafts").json()) == (2, 1, 3)
        assert (second.info.writes, second.info.promoted, client.proposals.get(promoted).state) == (
            "direct",
            True,
            "sent",
        )
        assert [found.state for found in client.proposals.list(session=first.id)] == ["rejected"]
        second.update(writes="staged")
        assert second.info.writes == "staged"
