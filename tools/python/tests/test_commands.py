import itertools
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from cairn import errors


def sh(script):
    return ["sh", "-c", script]


def test_a_result_has_both_outputs_and_the_code(session):
    result = session.exec(sh(r"pwd; id -u; printf '\377' >&2; exit 3"), dir="/tmp", user="1234")
    assert (result.stdout, result.stderr, result.stderr_bytes, result.exit_code) == (
        "/tmp\n1234\n",
        "\ufffd",
        b"\xff",
        3,
    )
    with pytest.raises(errors.CommandError, match=r"exited with 3.*why"):
        session.exec(sh("echo why >&2; exit 3"), check=True)


def test_no_shell_reads_the_arguments(session):
    assert session.exec(["echo", "$MODE; `id`"]).stdout == "$MODE; `id`\n"
    with pytest.raises(TypeError, match="list of arguments"):
        session.exec("echo hi")
    with pytest.raises(errors.CannotRunError):
        session.exec(["no-such-program"])


def test_input_larger_than_every_buffer_comes_back_whole(session):
    data = os.urandom(2 << 20)
    assert session.exec(["cat"], input=data).stdout_bytes == data
    assert session.exec(["cat"], input="").stdout == ""
    assert session.exec(["head", "-c", "3"], input=itertools.repeat(b"yes")).stdout == "yes"


def test_input_that_breaks_off_does_not_pass_for_whole(session):
    def broken():
        yield b"half"
        raise OSError("unreadable")

    with pytest.raises(OSError, match="unreadable"):
        session.exec(sh("cat && touch /accepted"), input=broken())
    with pytest.raises(TypeError, match="bytes"):
        session.exec(sh("cat && touch /accepted"), input=["text"])
    assert not session.files.exists("/accepted")


def test_output_streams_and_a_character_may_be_split(session):
    with session.commands.start(sh(r"printf 'a\303'; read line; printf '\251%s' $line"), stdin=True) as command:
        assert next(command.output()).text == "a"
        command.write("z\n")
        assert "".join(chunk.text for chunk in command.output()) == "éz"
        assert command.exit_code == 0


def test_a_time_out_kills_the_command(session):
    with pytest.raises(errors.CommandTimeoutError) as raised:
        session.exec(["sleep", "3600"], timeout=0.2)
    assert raised.value.result.exit_code == 128 + signal.SIGKILL


def test_endless_output_is_refused_and_the_command_killed(session):
    with pytest.raises(errors.TooLargeError, match="max_bytes"):
        session.exec(sh("echo $$ >/yes.pid; exec yes"), max_bytes=1000)
    session.exec(sh("while kill -0 $(cat /yes.pid); do sleep 0.1; done"), timeout="3m")


def test_a_detached_command_can_be_attached_and_signalled(session):
    script = "trap 'echo bye; exit 7' TERM; echo ready; while :; do sleep 0.1; done"
    with session.commands.start(sh(script), detach=True) as started:
        assert next(started.output()).text == "ready\n"
    attached = session.commands.attach(started.id)
    attached.signal(signal.SIGTERM)
    result = attached.wait()
    assert (result.stdout, result.exit_code) == ("ready\nbye\n", 7)
    with pytest.raises(errors.NotFoundError):
        session.commands.attach("cmd_none")


def test_a_terminal_is_resized(session):
    with session.commands.start(sh("read line; stty size"), terminal=(24, 80)) as command:
        command.resize(30, 100)
        command.write("\n")
        assert command.wait().stdout.split() == ["30", "100"]


def test_a_command_carries_on_through_a_crash_of_hostd(session, harness, monkeypatch):
    # On a loaded machine a restart can take longer than the client waits.
    monkeypatch.setattr("cairn._answers.RETRY_PAUSES", (0.2,) * 3000)
    with session.commands.start(["cat"], stdin=True) as command, ThreadPoolExecutor() as pool:
        command.write("before\n")
        assert next(command.output()).text == "before\n"
        harness.post("/kill").raise_for_status()
        reading, writing = pool.submit(command.wait), pool.submit(command.write, "during\n")
        harness.post("/start").raise_for_status()
        writing.result()
        command.close_input()
        assert reading.result().stdout == "during\n"
