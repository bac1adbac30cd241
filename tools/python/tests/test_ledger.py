import pytest
from cairn import errors
from cairn.models import Response


def post(session, path, data):
    return session.exec(["wget", "-qO-", "--post-data", data, f"http://pay.test{path}"])


def test_a_rollback_repeats_no_write_and_holds_another_until_it_is_waived(client, session, harness):
    unpaid = session.checkpoint()
    receipt = post(session, "/charges", "invoice=1").stdout
    (action,) = session.rollback(unpaid).actions_not_undone
    assert client.actions.content(action).response.body.decode() == receipt == "receipt 1"
    assert post(session, "/charges", "invoice=1").stdout == receipt

    session.rollback(unpaid.id, discard=True)
    assert "428" in post(session, "/charges", "invoice=2").stderr
    assert harness.get("/charges").json() == 1
    (hold,) = session.holds()
    assert (hold.action_id, hold.nearest.fields) == (action.id, ["body.invoice"])
    assert [(found.id, found.mark) for found in session.actions(holding=True)] == [(action.id, "missed")]

    with pytest.raises(errors.InvalidRequestError):
        session.waive()
    assert [waived.id for waived in session.waive(action, reason="kept")] == [action.id]
    assert client.actions.get(action).waivers[0].reason == "kept"
    assert (session.holds(), session.waive(all=True)) == ([], [])
    assert post(session, "/charges", "invoice=2").stdout == "receipt 2"


def test_a_resolved_doubt_is_replayed_and_its_key_can_be_released(client, session):
    assert post(session, "/broken", "order=1").exit_code != 0
    (doubt,) = client.actions.list(state="in_doubt")
    resolved = client.actions.resolve(doubt, happened=True, response=Response(200, body=b"\xff found"), reason="asked")
    assert (resolved.state, resolved.resolution.reason) == ("done", "asked")
    assert post(session, "/broken", "order=1").stdout_bytes == b"\xff found"

    client.actions.release(doubt)
    assert post(session, "/broken", "order=1").exit_code != 0
    (again,) = session.actions(state="in_doubt")
    assert client.actions.resolve(again.id, happened=False).state == "void"
