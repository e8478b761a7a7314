"""A signed Debian mirror of tiny packages."""

import hashlib
import io
import lzma
import tarfile

import pysequoia

from workers.packages.debian_lists import PACKAGES, SOURCES


def tarred(files, mode="w"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
        for folder in sorted({name[:at] for name in files for at, letter in enumerate(name) if letter == "/"}):
            member = tarfile.TarInfo(folder)
            member.type, member.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(member)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Mirror:
    """Its files are under `top`/debian and `top`/debian-security."""

    def __init__(self, top):
        self.top, self.key = top, pysequoia.Tsk.generate("Archive")
        self.fingerprint = self.key.extract_certificate().fingerprint
        (top / "debian/pool").mkdir(parents=True)

    def package(self, name, version, files=None, **fields):
        data = tarred({f"./{path}": content for path, content in (files or {}).items()}, "w:xz")
        deb = b"!<arch>\n"
        for part, content in {"debian-binary": b"2.0\n", "control.tar": tarred({}), "data.tar.xz": data}.items():
            deb += f"{part:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n".encode() + content
        (self.top / "debian" / (file := f"pool/{name}_{version}.deb")).write_bytes(deb)
        fields = {"Package": name, "Version": f"1:{version}-1", **fields, "Filename": file, "SHA256": sha256(deb)}
        return "".join(f"{field}: {value}\n" for field, value in fields.items()) + "\n"

    def source(self, name, version, files):
        tarball = tarred({f"top/{path}": content for path, content in files.items()}, "w:xz")
        (self.top / "debian/pool" / (file := f"{name}_{version}.orig.tar.xz")).write_bytes(tarball)
        fields = f"Package: {name}\nVersion: 1:{version}-1\nDirectory: pool\n"
        return f"{fields}Checksums-Sha256:\n {sha256(tarball)} {len(tarball)} {file}\n\n"

    def publish(self, suite, packages="", sources=""):
        """With a keyring that holds the key which signs it."""
        keyring = {"usr/share/keyrings/debian-archive-keyring.gpg": bytes(self.key.extract_certificate())}
        packages += self.package("debian-archive-keyring", self.fingerprint, keyring)
        packages += "".join(self.package(name, "1") for name in ("libc6", "libgcc-s1", "libstdc++6"))
        folder = self.top / ("debian-security" if suite.endswith("-security") else "debian") / "dists" / suite
        release = f"Codename: {suite}\nSHA256:\n"
        for name, text in {PACKAGES: packages, SOURCES: sources}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(packed := lzma.compress(text.encode()))
            release += f" {sha256(packed)} {len(packed)} {name}\n"
        signed = pysequoia.sign(self.key.signer(), release.encode(), mode=pysequoia.SignatureMode.CLEAR)
        (folder / "InRelease").write_bytes(signed)
