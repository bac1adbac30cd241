import pytest
from cairn import errors

ECHO = """#!/bin/sh
printf 'Content-Type: text/plain\\r\\n\\r\\n%s %s ' "$REQUEST_METHOD" "$QUERY_STRING"
head -c "$CONTENT_LENGTH"
"""


@pytest.fixture(scope="module")
def ports(session):
    session.files.write("/www/cgi-bin/echo", ECHO, mode=0o755)
    session.files.write("/www/private/page", "secret")
    session.files.write("/httpd.conf", "/private:me:word\n")
    session.exec(["httpd", "-p", "127.0.0.1:8000", "-h", "/www", "-c", "/httpd.conf"], check=True)
    return session.ports


def test_the_guests_answer_is_returned_whatever_its_status(ports):
    assert ports.request(8000, "POST", "/cgi-bin/echo?a=1", params={"b": "&"}, content="hi").text == "POST a=1&b=%26 hi"
    assert ports.request(8000, "GET", "/absent").status_code == 404


def test_authorization_is_for_the_guest(ports):
    assert ports.request(8000, "GET", "/private/page").status_code == 401
    assert ports.request(8000, "GET", "/private/page", headers={"authorization": "Basic bWU6d29yZA=="}).text == "secret"


def test_a_closed_port_is_an_error(ports):
    with pytest.raises(errors.GuestFailedError):
        ports.request(8001, "GET", "/")
    with pytest.raises(errors.GuestFailedError):
        ports.connect(8001)


@pytest.mark.parametrize("path", ["../../env", "/a/%2e%2e/b", "/..?x"])
def test_a_path_cannot_leave_its_port(ports, path):
    with pytest.raises(ValueError, match="segment"):
        ports.request(8000, "GET", path)


def test_a_tunnel_carries_tcp(ports):
    with ports.connect(8000) as tunnel:
        tunnel.send(b"GET /absent HTTP/1.0\r\n\r\n")
        assert b"".join(iter(tunnel.receive, b"")).split()[1] == b"404"
