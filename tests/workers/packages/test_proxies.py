"""Every client goes through the site's proxy, and trusts the site's certificates."""

import datetime
import os
import select
import socket
import ssl
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from app.errors import MachineError
from tests.support.clients import NAMES
from tests.support.web import Quiet, serving
from workers.context import TaskContext
from workers.packages.network import download


@pytest.fixture
def tls(tmp_path):
    """For localhost, signed by an authority that only authority.pem knows."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)

    def certificate(name, *extensions):
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, "Site"))
        dates = now - datetime.timedelta(1), now + datetime.timedelta(1)
        draft = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *dates)
        for extension in (*extensions, x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key())):
            draft = draft.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return draft.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    signs = x509.KeyUsage(*[False] * 5, True, *[False] * 3)
    identity = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    (tmp_path / "authority.pem").write_bytes(certificate("Site", x509.BasicConstraints(True, None), signs, identity))
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    own = certificate("localhost", x509.SubjectAlternativeName([x509.DNSName("localhost")]))
    (tmp_path / "server.pem").write_bytes(secret + own)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "server.pem")
    return context


def noting(seen):
    """A server that has nothing, and notes who asks. conda's and git's own requests count, not the check before."""

    class Handler(Quiet):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            name = urlsplit(self.path).path.split("/")[1]
            if name not in ("conda", "git") or "httpx" not in self.headers["User-Agent"]:
                seen.add(name)
            self.send_error(404)

        do_HEAD = do_POST = do_GET

    return Handler


def proxy_to(port, seen):
    """It answers plain requests itself, and leads each tunnel to that port."""

    class Handler(noting(seen)):
        def do_CONNECT(self):
            with socket.create_connection(("127.0.0.1", port)) as far:
                self.send_response(200)
                self.end_headers()
                other = {far: self.connection, self.connection: far}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    return Handler


@pytest.mark.parametrize(
    ("scheme", "proxy_variable", "exception_variable"),
    [
        ("https", "https_proxy", None),
        ("https", "HTTPS_PROXY", None),
        ("http", "http_proxy", None),
        ("http", "HTTP_PROXY", None),
        ("https", "https_proxy", "NO_PROXY"),
        ("https", "HTTPS_PROXY", "no_proxy"),
    ],
)
def test_each_client_takes_the_way_that_the_variables_name(tmp_path, tls, scheme, proxy_variable, exception_variable):
    direct, proxied = set(), set()
    with (
        serving(noting(direct), tls if scheme == "https" else None) as port,
        serving(noting(proxied), tls) as behind,
        serving(proxy_to(behind, proxied)) as proxy,
    ):
        url = f"{scheme}://localhost:{port}"
        env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "CULPRIT_HOME")} | {"HOME": str(tmp_path)}
        env |= {"AWS_ENDPOINT": url, "AWS_ALLOW_HTTP": "true", "AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
        env |= {proxy_variable: f"http://127.0.0.1:{proxy}", "SSL_CERT_FILE": str(tmp_path / "authority.pem")}
        env |= {exception_variable: "example.org,localhost"} if exception_variable else {}
        subprocess.run([sys.executable, "-m", "tests.support.clients", url, tmp_path], env=env, check=True)
    assert (direct, proxied) == ((NAMES, set()) if exception_variable else (set(), NAMES))


def test_an_unknown_authority_is_refused_with_the_variable_that_names_it(tmp_path, tls):
    with serving(noting(set()), tls) as port, pytest.raises(MachineError, match="SSL_CERT_FILE"):
        download(f"https://localhost:{port}/a", tmp_path / "a", 1, TaskContext())
