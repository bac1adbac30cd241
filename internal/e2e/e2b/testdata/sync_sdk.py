import io
import time
import urllib.error
import urllib.request

import e2b
from e2b import Sandbox


def refused(kind, words, call):
    try:
        call()
    except kind as error:
        assert words in str(error), error
        return error
    raise AssertionError(f"no {kind.__name__}")


refused(e2b.SandboxException, "no template or snapshot", lambda: Sandbox.create("absent"))
refused(e2b.SandboxException, "cairn.policy", lambda: Sandbox.create(network={"allow_out": ["192.0.2.1"]}))
refused(e2b.SandboxException, "Cairn's own", lambda: Sandbox.create(metadata={"e2b/user": "root"}))
refused(e2b.AuthenticationException, "Cairn token", lambda: Sandbox.create(api_key="e2b_00"))

box = Sandbox.create(timeout=3000, metadata={"job": "a b&c%"}, envs={"OUTER": "1"})
run, files = box.commands.run, box.files

# The image has no bash, and no user "user".
assert run("echo $OUTER$INNER; id -u", envs={"INNER": "2"}).stdout == "12\n0\n"
failure = refused(e2b.CommandExitException, "", lambda: run("echo no >&2; exit 3"))
assert (failure.exit_code, failure.stderr) == (3, "no\n")
refused(e2b.InvalidArgumentException, 'no user "user"', lambda: run("true", user="user"))
refused(e2b.TimeoutException, "", lambda: run("sleep 600", timeout=1))
assert len(run("head -c 1500000 /dev/zero", timeout=0).stdout) == 1500000

cat = run("cat", background=True, stdin=True, timeout=0)
assert cat.pid in [p.pid for p in box.commands.list()]
cat.disconnect()
cat = box.commands.connect(cat.pid, timeout=0)
cat.send_stdin("still here")
cat.close_stdin()
assert cat.wait().stdout == "still here"
assert not box.commands.kill(cat.pid)

home = run("pwd").stdout.strip()
assert files.write("dir/a", "one", metadata={"by": "me"}).path == f"{home}/dir/a"
files.write("dir/b", io.BytesIO(b"two" * 100000), gzip=True)
assert files.read("dir/b") == "two" * 100000
assert [(e.name, e.size, e.metadata) for e in files.list("dir")] == [("a", 3, {"by": "me"}), ("b", 300000, None)]
assert not files.make_dir("dir")
refused(e2b.InvalidArgumentException, "not a directory", lambda: files.make_dir("dir/a"))
refused(e2b.FileNotFoundException, "", lambda: files.read("absent"))

watch = files.watch_dir("dir")
files.remove("dir/b")
assert [(e.name, e.type) for e in watch.get_new_events()] == [("b", e2b.FilesystemEventType.REMOVE)]
assert watch.get_new_events() == []
watch.stop()

url = box.download_url("dir/a", use_signature_expiration=3000)
assert urllib.request.urlopen(url).read() == b"one"
refused(urllib.error.HTTPError, "401", lambda: urllib.request.urlopen(url.replace("dir%2Fa", "dir%2Fb").replace("dir/a", "dir/b")))
refused(urllib.error.HTTPError, "401", lambda: urllib.request.urlopen(url, data=b"a write"))
refused(urllib.error.HTTPError, "401", lambda: urllib.request.urlopen(box.download_url("dir/a", use_signature_expiration=-9)))

info = box.get_info()
assert (info.metadata, info.memory_mb, info.name) == ({"job": "a b&c%"}, 256, "base"), info
assert [s.sandbox_id for s in Sandbox.list(e2b.SandboxQuery(metadata=info.metadata)).next_items()] == [box.sandbox_id]
assert Sandbox.list(e2b.SandboxQuery(metadata={"job": "other"})).next_items() == []
assert box.get_metrics()[-1].cpu_count == 1

box.set_timeout(0)
while box.is_running():
    time.sleep(0.1)
refused(e2b.SandboxNotFoundException, "", box.get_info)
refused(urllib.error.HTTPError, "401", lambda: urllib.request.urlopen(url))
