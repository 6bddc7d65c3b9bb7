"""A container image: an OCI layout, or what `docker save` and `podman save` write. It may be a folder or an archive."""

from __future__ import annotations

import functools
import hashlib
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from gpupolicy.collector.transports.image import limits
from gpupolicy.collector.transports.image.archives import streams, tar
from gpupolicy.collector.transports.image.archives.member import Member
from gpupolicy.collector.transports.image.archives.prefetch import Prefetch
from gpupolicy.collector.transports.image.archives.volume import ArchiveVolume
from gpupolicy.collector.transports.image.disks.disk import Disk, Span
from gpupolicy.collector.transports.image.errors import ImageError, damaged
from gpupolicy.collector.transports.image.file_system import Image
from gpupolicy.collector.transports.image.volume_image import VolumeImage
from gpupolicy.collector.transports.image.workspace import Workspace
from gpupolicy.storage.member_limits import LimitError

T = TypeVar("T")

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
_NAME_ANNOTATIONS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")
_INDEX_DEPTH_LIMIT = 4


class _Descriptor(msgspec.Struct):
    digest: str
    annotations: dict[str, str] | None = None
    platform: dict[str, object] | None = None


class _Manifest(msgspec.Struct):
    """An index has `manifests`. An image's manifest has the other two."""

    manifests: list[_Descriptor] | None = None
    config: _Descriptor | None = None
    layers: list[_Descriptor] | None = None


class _SavedImage(msgspec.Struct, rename="pascal"):
    """An item of Docker's manifest.json."""

    config: str
    layers: list[str] | None
    repo_tags: list[str] | None = None


class _RootFileSystem(msgspec.Struct):
    diff_ids: list[str] | None = None  # the digest of each layer, after unpacking


class _Config(msgspec.Struct):
    rootfs: _RootFileSystem


def is_container_image(top_names: list[str]) -> bool:
    """Say whether the names at the top of a folder or an archive are those of a container image."""
    if "etc" in top_names or "usr" in top_names:
        return False
    return "manifest.json" in top_names or "oci-layout" in top_names


def stack_layers(store: Image, workspace: Workspace, prefetch: Prefetch) -> ArchiveVolume:
    """Return the file system of the one image in `store`. Every layer must be there, and must match its digest."""
    if store.exists("/manifest.json"):
        config_path, layer_paths = _saved_image(store)
    else:
        config_path, layer_paths = _oci_image(store)
    if len(layer_paths) > limits.LAYER_LIMIT:
        raise LimitError(f"has more than {limits.LAYER_LIMIT} layers")
    digests = _document(store, config_path, _Config).rootfs.diff_ids or []
    if len(digests) != len(layer_paths):
        raise damaged(f"its configuration names {len(digests)} layers, and its manifest {len(layer_paths)}")
    volume = ArchiveVolume(workspace, prefetch)
    for span, digest in zip(_spans(store, layer_paths), digests, strict=True):
        volume.add_layer(functools.partial(_layer_members, span, digest, workspace))
    return volume


def _saved_image(store: Image) -> tuple[str, list[str]]:
    """Return the paths of the configuration and the layers, from manifest.json."""
    images = _document(store, "manifest.json", list[_SavedImage])
    _check_is_one([" ".join(image.repo_tags or [image.config]) for image in images])
    return images[0].config, images[0].layers or []


def _oci_image(store: Image) -> tuple[str, list[str]]:
    """Return the paths of the configuration and the layers, from index.json and the indexes that it leads to."""
    manifest = _document(store, "index.json", _Manifest)
    for _ in range(_INDEX_DEPTH_LIMIT):
        images = {image.digest: image for image in manifest.manifests or [] if not _is_attestation(image)}
        _check_is_one([_name_of(image) for image in images.values()])
        [digest] = images
        manifest = _document(store, _blob_path(digest), _Manifest)
        if manifest.config:
            return _blob_path(manifest.config.digest), [_blob_path(layer.digest) for layer in manifest.layers or []]
    raise damaged("its indexes lead to no image")


def _is_attestation(image: _Descriptor) -> bool:
    """Say whether an index's item is a statement about an image, which BuildKit lists as an unknown platform."""
    return image.platform is not None and image.platform.get("os") == "unknown"


def _name_of(image: _Descriptor) -> str:
    for key in _NAME_ANNOTATIONS:
        if image.annotations and key in image.annotations:
            return image.annotations[key]
    if image.platform:
        return f"{image.platform.get('os')}/{image.platform.get('architecture')}"
    return image.digest


def _check_is_one(names: list[str]) -> None:
    if not names:
        raise ImageError("holds no image")
    if len(names) > 1:
        raise ImageError(f"holds {len(names)} images; save one alone, or take it out with skopeo: {', '.join(names)}")


def _parse_digest(digest: str) -> tuple[str, str]:
    """Return the algorithm and the value of a digest such as `sha256:9f86d0...`."""
    if not _DIGEST.fullmatch(digest):
        raise damaged("a digest is not valid")
    algorithm, _, value = digest.partition(":")
    return algorithm, value


def _blob_path(digest: str) -> str:
    return "blobs/" + "/".join(_parse_digest(digest))


def _document(store: Image, path: str, shape: type[T]) -> T:
    """Return a JSON file of the store. If its name is a digest, the content must match it."""
    _check_is_there(store, path)
    if store.size(f"/{path}") > limits.MANIFEST_LIMIT:
        raise LimitError(f"has a manifest of more than {limits.MANIFEST_LIMIT >> 20} MiB")
    [span] = _spans(store, [path])
    data = span.read(0, span.size)
    name = path.rpartition("/")[2].removesuffix(".json")
    for algorithm in ("sha256", "sha512"):
        if _DIGEST.fullmatch(f"{algorithm}:{name}") and hashlib.new(algorithm, data).hexdigest() != name:
            raise damaged(f"{path} does not match its digest")
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise damaged(f"{path} is not that of a container image: {error}") from None


def _check_is_there(store: Image, path: str) -> None:
    if not path.isprintable() or not store.exists(f"/{path}"):
        raise ImageError(f"is not whole: it lacks {path}")


def _spans(store: Image, paths: list[str]) -> list[Span]:
    """Return where each file of the store can be read."""
    for path in paths:
        _check_is_there(store, path)
    if not isinstance(store, VolumeImage):
        return [Disk(Path(store.real(f"/{path}"))).whole() for path in paths]
    files = [store.place(store.resolve(path)).entry for path in paths]
    if not all(stat.S_ISREG(file.mode) for file in files):
        raise damaged("a layer or a manifest is not a regular file")
    archive = store.root_volume
    assert isinstance(archive, ArchiveVolume)
    return archive.spans(files)


def _layer_members(span: Span, digest: str, workspace: Workspace) -> Iterator[Member]:
    layer = streams.unpacked(streams.FileReader(span), workspace)
    return tar.members(streams.Reader(_verified(layer.rest(), digest), layer.stored), has_digest=True)


def _verified(chunks: Iterator[bytes], digest: str) -> Iterator[bytes]:
    """Yield the chunks, and raise at their end unless they match the digest."""
    algorithm, expected = _parse_digest(digest)
    hasher = hashlib.new(algorithm)
    for chunk in chunks:
        hasher.update(chunk)
        yield chunk
    if hasher.hexdigest() != expected:
        raise damaged(f"the layer {digest} does not match its digest")
