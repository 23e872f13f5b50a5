"""Packs a folder as a one-layer OCI image archive, which podman, docker and containerd load.

usage: oci_image.py FOLDER VERSION ARCHIVE
Equal folders give equal archives.
"""
import gzip
import hashlib
import io
import json
import platform
import sys
import tarfile
from pathlib import Path

MEDIA_TYPE = "application/vnd.oci.image.{}"
NAME = "localhost/pgbpf:latest"


def as_json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True).encode()


def digest(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def blob_path(content: bytes) -> str:
    return "blobs/" + digest(content).replace(":", "/")


def descriptor(kind: str, content: bytes) -> dict[str, object]:
    return {"mediaType": MEDIA_TYPE.format(kind), "digest": digest(content), "size": len(content)}


def normalized(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def layer_of(root: Path) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as layer:
        for entry in sorted(root.iterdir()):
            layer.add(entry, entry.name, filter=normalized)
    return buffer.getvalue()


def image_files(root: Path, version: str) -> dict[str, bytes]:
    layer = layer_of(root)
    packed = gzip.compress(layer, compresslevel=3, mtime=0)
    config = as_json({
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64",
                         "ppc64le": "ppc64le"}[platform.machine()],
        "rootfs": {"type": "layers", "diff_ids": [digest(layer)]},
        "config": {"Entrypoint": ["/usr/bin/pgbpf"], "Cmd": ["agent", "--listen", "9742"],
                   "Env": ["PATH=/usr/bin"],
                   "Labels": {"org.opencontainers.image.version": version}},
    })
    manifest = as_json({"schemaVersion": 2, "mediaType": MEDIA_TYPE.format("manifest.v1+json"),
                        "config": descriptor("config.v1+json", config),
                        "layers": [descriptor("layer.v1.tar+gzip", packed)]})
    entry = descriptor("manifest.v1+json", manifest)
    entry["annotations"] = {"io.containerd.image.name": NAME,
                            "org.opencontainers.image.ref.name": "latest"}
    return {
        "oci-layout": as_json({"imageLayoutVersion": "1.0.0"}),
        "index.json": as_json({"schemaVersion": 2, "manifests": [entry]}),
        # What `docker load` reads.
        "manifest.json": as_json([{"Config": blob_path(config), "RepoTags": [NAME],
                                   "Layers": [blob_path(packed)]}]),
        **{blob_path(blob): blob for blob in (manifest, config, packed)},
    }


def main() -> None:
    root, version, output = sys.argv[1:]
    with tarfile.open(output, "w") as archive:
        for name, content in image_files(Path(root), version).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    main()
