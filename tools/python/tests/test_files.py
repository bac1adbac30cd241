import os

import pytest
from cairn import errors


def test_any_path_is_written_described_and_read(session):
    path = "/tmp/a dir/é+&user=x?#%41\n.txt"
    entry = session.files.write(path, "héllo\r\n", mode=0o600, metadata={"k": "a=b&c"})
    assert (entry.path, entry.size, entry.mode, entry.metadata) == (path, 8, 0o600, {"k": "a=b&c"})
    assert session.files.read_text(path) == session.exec(["cat", path]).stdout == "héllo\r\n"
    with session.files.stream(path, offset=3, length=2) as content:
        assert b"".join(content) == b"ll"
    assert len(session.files.read(path, max_bytes=8)) == 8
    with pytest.raises(errors.TooLargeError, match="download"):
        session.files.read(path, max_bytes=7)
    with pytest.raises(errors.GuestPermissionError):
        session.files.read(path, user="1234")
    with pytest.raises(ValueError, match="cannot hold"):
        session.files.write(path, "", metadata={"a=b": "c"})


def test_a_file_goes_up_and_comes_down(session, tmp_path):
    source, back = tmp_path / "source", tmp_path / "back"
    source.write_bytes(os.urandom((1 << 20) + 1))
    source.chmod(0o750)
    back.touch(0o600)
    assert session.files.upload(source, "/tmp/copy").mode == 0o750
    session.files.download("/tmp/copy", back)
    with pytest.raises(errors.GuestFileNotFoundError):
        session.files.download("/tmp/absent", back)
    assert (back.read_bytes(), back.stat().st_mode & 0o777) == (source.read_bytes(), 0o600)
    assert sorted(tmp_path.iterdir()) == [back, source]


def test_a_download_replaces_only_a_regular_file(session, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="regular file"):
        session.files.download("/etc/passwd", tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


def test_a_write_that_breaks_off_leaves_the_file_as_it_was(session):
    def broken():
        yield b"new"
        raise OSError("unreadable")

    session.files.write("/tmp/kept", "old")
    with pytest.raises(OSError, match="unreadable"):
        session.files.write("/tmp/kept", broken())
    assert session.files.read("/tmp/kept") == b"old"


def test_a_large_write_that_is_refused_gives_the_reason(session):
    with pytest.raises(errors.GuestIsADirectoryError):
        session.files.write("/tmp", bytes(8 << 20))


def test_directories_are_made_listed_moved_and_removed(session):
    files = session.files
    assert files.mkdir("/tree/a", mode=0o700).mode == 0o700
    assert list(files.list("/tree/a")) == []
    with pytest.raises(errors.GuestFileExistsError):
        files.mkdir("/tree/a")
    files.write("/tree/a/empty", b"")
    files.move("/tree/a", "/tree/b")
    assert [(e.path, e.type) for e in files.list("/tree", depth=2)] == [
        ("/tree/b", "directory"),
        ("/tree/b/empty", "file"),
    ]
    with pytest.raises(errors.GuestDirectoryNotEmptyError):
        files.remove("/tree")
    files.remove("/tree", recursive=True)
    assert not files.exists("/tree")


def test_a_watch_gives_each_change_once(session):
    session.files.mkdir("/watched")
    with session.files.watch("/watched") as watch:
        assert watch.poll() == []
        session.files.mkdir("/watched/new")
        session.files.remove("/watched/new")
        seen = []
        for event in watch:
            seen.append((event.type, event.name))
            if event.type == "remove":
                break
        assert [change for change in seen if change[0] != "chmod"] == [("create", "new"), ("remove", "new")]
    with pytest.raises(errors.WatchNotFoundError):
        watch.poll()
