"""Keeps a sandbox off the network: in a network namespace, or by a seccomp filter where a site forbids those."""

import errno
import logging
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

from app.errors import MachineError

_DATAGRAM_BIT = 2  # of SOCK_DGRAM and SOCK_RAW, which can send to an address without connecting
# io_uring, and socketcall on 32-bit x86, pass their arguments where a filter cannot see them.
_UNSEEN = ("io_uring_setup", "io_uring_enter", "io_uring_register", "socketcall")
_MEETING = ("connect", "accept", "accept4")
logger = logging.getLogger(__name__)


@contextmanager
def cut_off(bwrap: Path, *, needs_unix_sockets: bool) -> Iterator[tuple[list[str], list[int]]]:
    """bubblewrap's options, and the descriptors that they name."""
    if not _forbids_namespace(bwrap):
        yield ["--unshare-net"], []
        return
    with TemporaryFile(buffering=0) as program:
        program.write(socket_filter(needs_unix_sockets))
        program.seek(0)
        yield ["--seccomp", str(program.fileno())], [program.fileno()]


@cache
def _forbids_namespace(bwrap: Path) -> bool:
    def works(*options: str) -> bool:
        trial = [str(bwrap), "--unshare-user", *options, "--ro-bind", "/", "/", "/bin/true"]
        return subprocess.run(trial, capture_output=True, check=False, timeout=60).returncode == 0

    # A second look, since the first may have met a signal or a passing shortage.
    if forbids := not works("--unshare-net") and works() and not works("--unshare-net"):
        logger.warning("This machine forbids network namespaces, so the sandbox refuses connections, to localhost too.")
    return forbids


@cache
def socket_filter(needs_unix_sockets: bool) -> bytes:
    """Abstract unix sockets belong to the network namespace, so they lead outside too.

    One may still be made, as CUDA's driver does when it starts, but it can meet no other.
    """
    try:
        import pyseccomp as seccomp  # it loads the system's libseccomp
    except (OSError, RuntimeError):
        raise MachineError(
            "This machine forbids network namespaces (see user.max_net_namespaces), and lacks the libseccomp.so.2 "
            "that would keep the sandbox off the network without them; have one of the two provided."
        ) from None

    rules, refuse = seccomp.SyscallFilter(seccomp.ALLOW), seccomp.ERRNO(errno.EPERM)
    rules.add_arch(seccomp.Arch.X86)  # for reproducers that are compiled with -m32
    for call in _UNSEEN if needs_unix_sockets else (*_UNSEEN, *_MEETING):
        rules.add_rule(refuse, call)
    for call in ("socket", "socketpair"):
        rules.add_rule(refuse, call, seccomp.Arg(0, seccomp.NE, socket.AF_UNIX))
        rules.add_rule(refuse, call, seccomp.Arg(1, seccomp.MASKED_EQ, _DATAGRAM_BIT, _DATAGRAM_BIT))
    with TemporaryFile(buffering=0) as program:
        rules.export_bpf(program)
        program.seek(0)
        return program.read()
