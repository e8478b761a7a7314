"""Fetches what a stranger's report links to: only from allowed hosts, and only so much."""

import time

import httpx

from app.errors import CulpritError
from app.settings import Environment, WebAddress

MAX_DOWNLOAD_BYTES = 25 << 20  # GitHub's limit for an attachment
_SECONDS = 40  # for all of one report's links
_MOST_REDIRECTS = 5


class Sites(Environment):
    github_url: WebAddress = "https://github.com"
    """The GitHub whose issues and attachments are read."""
    github_api_url: WebAddress = "https://api.github.com"
    """The API of that GitHub."""
    compiler_explorer_url: WebAddress = "https://godbolt.org"
    """The Compiler Explorer whose links are read."""
    follow_links: bool = True
    """`false` follows no link in any report."""


class DownloadError(CulpritError):
    """The message completes "... was not read: "."""


class Downloads:
    """Sends no credentials, so a report can reach nothing that the public cannot."""

    def __init__(self, sites: Sites) -> None:
        self.sites = sites
        self._allowed = {_origin(httpx.URL(url)) for url in (sites.github_url, sites.github_api_url)}
        self._allowed.add(_origin(httpx.URL(sites.compiler_explorer_url)))
        self._deadline = time.monotonic() + _SECONDS

    def get(self, address: str, accept: str = "*/*") -> bytes:
        try:
            with httpx.Client(headers={"Accept": accept, "Accept-Encoding": "identity"}, timeout=10) as client:
                request = client.build_request("GET", address)
                for _ in range(_MOST_REDIRECTS):
                    self._check(request.url)
                    response = client.send(request, stream=True)
                    if not response.next_request:
                        return self._content(response)
                    request = response.next_request
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise DownloadError(f"its host cannot be reached ({type(error).__name__})") from None
        raise DownloadError("it redirects too often")

    def _check(self, url: httpx.URL) -> None:
        holds_attachments = url.scheme == "https" and url.port is None and url.host.endswith(".githubusercontent.com")
        if url.userinfo or not (_origin(url) in self._allowed or holds_attachments):
            raise DownloadError(f"it leads to {url.host[:80]}, which is not an allowed host")
        self._check_time()

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise DownloadError(f"the report's links took more than {_SECONDS} s")

    def _content(self, response: httpx.Response) -> bytes:
        if response.status_code != 200:
            raise DownloadError(f"its host answered {response.status_code}")
        content = bytearray()
        for chunk in response.iter_raw():
            content += chunk
            self._check_time()
            if len(content) > MAX_DOWNLOAD_BYTES:
                raise DownloadError(f"it exceeds {MAX_DOWNLOAD_BYTES >> 20} MiB")
        return bytes(content)


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
