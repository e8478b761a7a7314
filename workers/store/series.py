"""A folder of builds that share their files: the first is whole, and each further one adds what it changed.

Nothing in it refers to another folder, so it is evicted as one. It is encrypted with a key that the database holds,
so that a store can be served to the public and still give away only what was published.
"""

import os
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import TypeAdapter, ValidationError

from app.planner.ordering.hints import Dependencies
from workers.blocking import each
from workers.context import TaskContext
from workers.store.bucket import Bucket
from workers.store.files import Files
from workers.store.manifest import Manifest
from workers.store.patches import LONGEST_CHAIN, Chain, DamagedError, Link, checksum, compress, decompress

_PACK_BYTES = 4 << 20  # a pack is always read whole, since not every web server gives parts
_NONCE_BYTES = 12
_CHAIN = TypeAdapter(Chain)


class SeriesFolder:
    def __init__(self, bucket: Bucket, name: str, key: bytes, files: Files, context: TaskContext) -> None:
        self.name, self.written_bytes = name, 0
        self._bucket, self._cipher, self._files, self._context = bucket, AESGCM(key), files, context

    def manifest_of(self, digest: str) -> tuple[Chain, Manifest]:
        """With the chain of its own bytes."""
        try:
            chain = _CHAIN.validate_json(self._read(f"build-{digest}"))
            manifest = Manifest.model_validate_json(_decoded(chain, self._fetch(chain), b""))
        except ValidationError:
            raise DamagedError from None
        if manifest.digest != digest:
            raise DamagedError
        return chain, manifest

    def add_manifest(self, manifest: Manifest, relative: Chain) -> None:
        """Last of all, since it makes the build visible."""
        content, base = manifest.model_dump_json().encode(), _base_in(relative)
        packed, is_patch = compress(content, _decoded(base, self._fetch(base), b""))
        (link,) = self._add_packs({checksum(content): packed}).values()
        self._write(f"build-{manifest.digest}", _CHAIN.dump_json((*base, link) if is_patch else (link,)))

    def add_files(self, files: Mapping[str, tuple[Path, Chain]]) -> dict[str, Chain]:
        """By their checksums, each with the chain of its last version. The node keeps them too."""
        chains = {}
        for own, (_, relative) in files.items():
            if own in (versions := [link.checksum for link in relative]):
                chains[own] = relative[: versions.index(own) + 1]
        bases = {own: _base_in(relative) for own, (_, relative) in files.items() if own not in chains}
        self.bring([base for base in bases.values() if base])

        def compressed(own: str) -> tuple[bytes, bool]:
            base = bases[own] and self._files.read(bases[own][-1].checksum)
            return compress(files[own][0].read_bytes(), base or b"")

        packed = dict(zip(bases, each(compressed, bases, self._context), strict=True))
        for own, link in self._add_packs({own: content for own, (content, _) in packed.items()}).items():
            chains[own] = (*bases[own], link) if packed[own][1] else (link,)
        for own, (path, _) in files.items():
            self._files.adopt(own, path)
        return chains

    def bring(self, chains: Iterable[Chain]) -> None:
        """Onto this node, each from the latest of its versions that the node has."""
        wanted = {chain[-1].checksum: chain for chain in chains if not self._files.holds(chain[-1].checksum)}
        starts = {own: self._latest_cached(chain) for own, chain in wanted.items()}
        packed = self._fetch([link for own, chain in wanted.items() for link in chain[starts[own] :]])

        def restore(own: str) -> None:
            chain, start = wanted[own], starts[own]
            base = self._files.read(chain[start - 1].checksum) if start else b""
            if base is None:  # the node's copy was damaged
                self._files.add(own, _decoded(chain, self._fetch(chain), b""))
            else:
                self._files.add(own, _decoded(chain[start:], packed, base))

        each(restore, wanted, self._context)

    def dependencies(self) -> Dependencies:
        with suppress(DamagedError, ValidationError):
            return Dependencies.model_validate_json(decompress(self._read("dependencies"), b""))
        return Dependencies()

    def add_dependencies(self, dependencies: Dependencies) -> None:
        self._write("dependencies", compress(dependencies.model_dump_json().encode(), b"")[0])

    def _latest_cached(self, chain: Chain) -> int:
        """How many of its links that spares."""
        return max((place for place, link in enumerate(chain, 1) if self._files.holds(link.checksum)), default=0)

    def _add_packs(self, packed: Mapping[str, bytes]) -> dict[str, Link]:
        packs: dict[str, bytearray] = {}
        links, name = {}, ""
        for own, content in packed.items():
            if not packs or len(packs[name]) >= _PACK_BYTES:
                packs[name := secrets.token_hex(6)] = bytearray()
            links[own] = Link(own, name, len(packs[name]), len(packs[name]) + len(content))
            packs[name] += content
        each(lambda name: self._write(f"pack-{name}", bytes(packs[name])), packs, self._context)
        return links

    def _fetch(self, links: Collection[Link]) -> dict[Link, bytes]:
        by_pack = defaultdict(list)
        for link in links:
            by_pack[link.pack].append(link)

        def parts_of(name: str) -> dict[Link, bytes]:
            pack = self._read(f"pack-{name}")
            return {link: pack[link.start : link.end] for link in by_pack[name]}

        return {link: part for parts in each(parts_of, by_pack, self._context) for link, part in parts.items()}

    def _read(self, name: str) -> bytes:
        sealed = self._bucket.read(f"{self.name}/{name}") or b""
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
        except (InvalidTag, ValueError):
            raise DamagedError from None

    def _write(self, name: str, content: bytes) -> None:
        nonce = os.urandom(_NONCE_BYTES)
        self._bucket.write(f"{self.name}/{name}", sealed := nonce + self._cipher.encrypt(nonce, content, None))
        self.written_bytes += len(sealed)


def _base_in(relative: Chain) -> Chain:
    return relative if len(relative) < LONGEST_CHAIN else relative[:1]


def _decoded(chain: Chain, packed: Mapping[Link, bytes], content: bytes) -> bytes:
    for link in chain:
        content = decompress(packed[link], content)
    if chain and checksum(content) != chain[-1].checksum:
        raise DamagedError
    return content
