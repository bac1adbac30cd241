"""Which hostd to call, and as whom."""

import codecs
import ipaddress
import os
import re
import ssl
import urllib.request
from pathlib import Path

import httpx

from .errors import ConfigError

DEFAULT_ENDPOINT = "unix:///run/cairn/hostd.sock"

_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}"
_TRACEPARENT = r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}"


class Config:
    """The settings of the `cairn` command. Each that is not given comes from its variable."""

    def __init__(self, endpoint: str | None, token: str | None, project: str | None, ca_cert: str | None) -> None:
        self.endpoint = _setting(endpoint, "CAIRN_ENDPOINT").rstrip("/") or DEFAULT_ENDPOINT
        url, self.socket = _parse_endpoint(self.endpoint)
        self.base = str(url).rstrip("/")
        local = self.socket is not None or _is_loopback(url.host)
        if url.scheme == "http" and not local:
            raise ConfigError(f"the endpoint {self.endpoint!r} would send tokens and secrets in the clear: use https")
        self.tls = _trust(_setting(ca_cert, "CAIRN_CA_CERT"), use_system_roots=url.scheme == "https")
        self.proxy = None if local else _proxy_for(url)

        token = _setting(token, "CAIRN_TOKEN")
        if not (token.isascii() and token.isprintable()):
            raise ConfigError("the token holds a line break or another character that no token has: copy it again")
        tokens_project = re.fullmatch(f"cairn:({_NAME}):[^:]+:[^:]*", token)
        self.project = _setting(project, "CAIRN_PROJECT") or (tokens_project[1] if tokens_project else "default")
        if not re.fullmatch(_NAME, self.project):
            raise ConfigError(f"the project {self.project!r} is not a name: use letters, digits, '.', '_' and '-'")
        self.headers = {"User-Agent": "cairn-python", "Cairn-Project": self.project, "Accept-Encoding": "identity"}
        if token:
            self.headers["Authorization"] = f"Bearer {token}"
        # The W3C's standard asks that a malformed one be ignored.
        parent = _setting(None, "TRACEPARENT")
        if re.fullmatch(_TRACEPARENT, parent):
            self.headers["Traceparent"] = parent


def _setting(given: str | None, variable: str) -> str:
    """Editors and shells leave white space and byte-order marks around a pasted value."""
    return (given or os.environ.get(variable, "")).strip().removeprefix("\ufeff").strip()


def _parse_endpoint(endpoint: str) -> tuple[httpx.URL, str | None]:
    if endpoint.startswith("unix://"):
        socket = endpoint.removeprefix("unix://")
        if not socket.startswith("/"):
            raise ConfigError(f"the endpoint {endpoint!r} needs an absolute path, as in {DEFAULT_ENDPOINT}")
        return httpx.URL("http://hostd"), socket
    if "@" in endpoint:
        raise ConfigError("the endpoint cannot hold a user or a password: give a token instead")
    malformed = ConfigError(f"the endpoint {endpoint!r} is neither unix:///PATH nor https://HOST:PORT")
    try:
        url = httpx.URL(endpoint)
    except httpx.InvalidURL:
        raise malformed from None
    if url.scheme not in ("http", "https") or not url.host or "?" in endpoint or "#" in endpoint:
        raise malformed
    return url, None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _proxy_for(url: httpx.URL) -> str | None:
    """A proxy only tunnels the TLS connection, so it never sees the token."""
    proxy = urllib.request.getproxies().get("https")
    if not proxy or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _trust(ca_cert: str, *, use_system_roots: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not ca_cert:
        if use_system_roots:
            context.load_default_certs()
        return context
    if "-----BEGIN" not in ca_cert:
        try:
            saved = Path(ca_cert).read_bytes()
        except OSError as error:
            raise ConfigError(f"the CA certificate is neither PEM text nor a readable file: {error}") from None
        wide = saved.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        ca_cert = saved.decode("utf-16" if wide else "utf-8", "replace")
    try:
        # ssl takes only ASCII, and anything else can only be a byte-order mark or a comment.
        context.load_verify_locations(cadata=ca_cert.encode("ascii", "ignore").decode())
    except (ssl.SSLError, ValueError):
        raise ConfigError("the CA certificate holds no PEM certificate: check ca_cert or CAIRN_CA_CERT") from None
    return context
