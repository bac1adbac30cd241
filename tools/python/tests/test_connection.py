import contextlib
import http.server
import json
import os
import pickle
import threading

import pytest
from cairn import APIError, Cairn, errors


@contextlib.contextmanager
def serving(answer):
    """Yield a client of a loopback server, which hangs up where answer gives None."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def respond(self):
            reply = answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            if reply:
                status, kind, body = reply
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST = do_DELETE = do_CONNECT = respond

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            with Cairn(f"http://127.0.0.1:{server.server_port}") as client:
                yield client
        finally:
            server.shutdown()


def relay(hostd, request, body):
    answer = hostd.request(request.command, request.path, content=body, headers=dict(request.headers))
    return answer.status_code, answer.headers.get("Content-Type", ""), answer.content


def test_a_create_whose_answer_is_lost_makes_one_object(hostd, client):
    posts = []

    def lose_each_first_answer(request, body):
        reply = relay(hostd, request, body)
        if request.command == "POST":
            posts.append(request.path)
            return reply if posts.count(request.path) > 1 else None
        return reply

    labels = {"test": "lost"}
    with (
        serving(lose_each_first_answer) as flaky,
        flaky.sessions.create("base", labels=labels, on_destroy="purge") as s,
    ):
        assert [found.id for found in client.sessions.list(labels=labels)] == [s.id]
        assert s.exec(["sh", "-c", "echo ran >>/runs; cat /runs"]).stdout == "ran\n"
        with pytest.raises(errors.TransportError):
            s.files.move("/runs", "/moved")
        assert s.files.exists("/moved")
    assert len(posts) == 5


def test_a_later_hosts_fields_states_and_codes_are_understood(hostd, session):
    def later(request, body):
        if request.path.endswith("/other"):
            return 409, "application/problem+json", b'{"code": "novel", "detail": "why", "more": 1}'
        known = json.loads(relay(hostd, request, body)[2])
        return 200, "application/json", json.dumps(known | {"state": "dreaming", "more": {"a": [1]}}).encode()

    with serving(later) as client:
        assert client.sessions.get(session.id).info.state == "dreaming"
        with pytest.raises(APIError, match="why") as raised:
            client.sessions.get("other")
    assert (raised.type, raised.value.code) == (APIError, "novel")
    assert pickle.loads(pickle.dumps(raised.value)).problem == raised.value.problem


@pytest.mark.parametrize("status", [200, 404])
def test_another_servers_answer_is_not_taken_for_hostds(status):
    stranger = serving(lambda *_: (status, "text/html", b"<p>"))
    with stranger as client, pytest.raises(errors.TransportError, match="check that hostd is running"):
        client.sessions.get("a")


def test_a_proxy_is_only_for_other_machines_and_sees_no_token(monkeypatch):
    seen = []

    def refuse(request, _):
        seen.append((request.command, request.path, request.headers.get("Authorization")))
        return 403, "text/plain", b""

    monkeypatch.setattr("cairn._answers.RETRY_PAUSES", ())
    monkeypatch.setenv("no_proxy", "")
    with serving(refuse) as proxy:
        for name in ("https_proxy", "http_proxy", "all_proxy"):
            monkeypatch.setenv(name, proxy.endpoint)
        for endpoint in ("https://cairn.invalid", proxy.endpoint):
            with Cairn(endpoint, token="secret") as client, pytest.raises(errors.TransportError):
                client.sessions.get("a")
    assert seen == [("CONNECT", "cairn.invalid:443", None), ("GET", "/v1/sessions/a", "Bearer secret")]


PARENT = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"


@pytest.mark.parametrize(
    ("variable", "header"), [(PARENT + "\r\n", PARENT), (PARENT + "\r\nX: y", None), ("00-12-34-01", None), ("", None)]
)
def test_only_a_well_formed_traceparent_is_sent(monkeypatch, variable, header):
    seen = []

    def note(request, _):
        seen.append(request.headers.get("Traceparent"))
        return 200, "application/json", b'{"items": []}'

    monkeypatch.setenv("TRACEPARENT", variable)
    with serving(note) as client:
        list(client.sessions.list())
    assert seen == [header]


def test_from_disk_is_sent_only_when_it_is_true():
    seen = []

    def refuse(_, body):
        seen.append(json.loads(body))
        return 409, "application/problem+json", b'{"code": "store_key_unavailable"}'

    with serving(refuse) as client:
        for from_disk in (False, True):
            with pytest.raises(errors.StoreKeyUnavailableError):
                client.sessions.create("base", from_disk=from_disk)
    assert seen == [{"template_id": "base"}, {"template_id": "base", "from_disk": True}]


def test_a_hostd_that_was_never_there_is_reported_without_retries(tmp_path, monkeypatch):
    monkeypatch.setattr("cairn._sync.transport.sleep", lambda _: pytest.fail("it waited"))
    with Cairn(f"unix://{tmp_path}/none") as client, pytest.raises(errors.TransportError, match="hostd serve"):
        client.sessions.get("a")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_tls_works_with_settings_as_people_save_them(hostd, session, tmp_path, monkeypatch, encoding):
    info = hostd.get("/v1/info").json()
    (tmp_path / "ca.pem").write_text(info["ca_cert"], encoding, newline="\r\n")
    monkeypatch.setenv("CAIRN_ENDPOINT", info["endpoint"] + "/\r\n")
    monkeypatch.setenv("CAIRN_TOKEN", "\ufeff" + os.environ["HARNESS_TOKEN"] + "\r\n")
    with Cairn() as client, pytest.raises(errors.TransportError, match="CAIRN_CA_CERT"):
        client.sessions.get(session.id)
    monkeypatch.setenv("CAIRN_CA_CERT", str(tmp_path / "ca.pem"))
    with Cairn() as client:
        assert client.sessions.get(session.id).exec(["echo", "hi"]).stdout == "hi\n"
    with Cairn(token="wrong", ca_cert=info["ca_cert"]) as client, pytest.raises(errors.UnauthenticatedError):
        client.sessions.get(session.id)


def test_the_project_is_the_tokens_unless_it_is_given(session):
    token = "cairn:billing:tok_aaaaaaaaaaaaaaaaaaaa:secret"
    assert [Cairn(token=token, project=project).project for project in (None, "other")] == ["billing", "other"]
    with Cairn(project="other") as client, pytest.raises(errors.NotFoundError):
        client.sessions.get(session.id)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"endpoint": "http://cairn.invalid"}, "in the clear"),
        ({"endpoint": "unix://hostd.sock"}, "absolute path"),
        ({"endpoint": "localhost:7443"}, "neither"),
        ({"endpoint": "https://localhost:port"}, "neither"),
        ({"endpoint": "https://me:secret@localhost"}, "give a token"),
        ({"token": "a\r\nX: b"}, "line break"),
        ({"project": "a b"}, "not a name"),
        ({"ca_cert": "/no/such/file"}, "readable file"),
        ({"ca_cert": "-----BEGIN nothing"}, "no PEM"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(errors.ConfigError, match=message):
        Cairn(**settings)
