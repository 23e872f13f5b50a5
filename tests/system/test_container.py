"""The OCI image under runc, with the capabilities that the Kubernetes manifests ask for."""
import contextlib
import hashlib
import io
import json
import secrets
import shutil
import subprocess
import tarfile
import uuid
from pathlib import Path

import pytest
import yaml

from deployment import (BASE_PAGE, daemon, eventually, ledger, make, output_of, snapshots, tool)
from harness import MIB, ROOT, pgbpf_json, samples, workload

NEIGHBOUR_ID = secrets.token_hex(32)
POD_ID = str(uuid.uuid4())


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The image's root, unpacked as a runtime would, and its entry point."""
    path, root = ROOT / make("image").split()[-1], tmp_path_factory.mktemp("image")
    assert path.stat().st_size < 20 * MIB
    with tarfile.open(path) as archive:
        def blob(descriptor):
            content = archive.extractfile("blobs/" + descriptor["digest"].replace(":", "/")).read()
            assert descriptor["digest"] == "sha256:" + hashlib.sha256(content).hexdigest()
            assert descriptor["size"] == len(content)
            return content

        manifest = json.loads(blob(json.load(archive.extractfile("index.json"))["manifests"][0]))
        with tarfile.open(fileobj=io.BytesIO(blob(manifest["layers"][0]))) as layer:
            layer.extractall(root)
        root.chmod(0o755)
        return root, json.loads(blob(manifest["config"]))["config"]["Entrypoint"]


@contextlib.contextmanager
def container(bundle, root, process, namespaces, mounts=(), **linux):
    """Yields runc's process and the container's pid."""
    bundle.mkdir()
    (bundle / "config.json").write_text(json.dumps({
        "ociVersion": "1.0.2",
        "root": {"path": str(root), "readonly": True},
        "process": {"cwd": "/", "noNewPrivileges": True, **process},
        "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                   {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
                   {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
                   *mounts],
        "linux": {"namespaces": [{"type": "mount"}, {"type": "network"}, *namespaces],
                  "maskedPaths": ["/proc/kcore", "/sys/firmware"], "readonlyPaths": ["/proc/sys"],
                  **linux}}))
    runc, name = (tool("runc"), "--root", bundle / "state"), f"pgbpf-test-{secrets.token_hex(4)}"
    with daemon(*runc, "run", "--pid-file", "pid", name, cwd=bundle, text=True,
                stdout=subprocess.PIPE, stderr=subprocess.PIPE) as runner:
        try:
            eventually(lambda: (bundle / "pid").exists() or runner.poll() is not None)
            assert (bundle / "pid").exists(), runner.stderr.read()
            yield runner, int((bundle / "pid").read_text())
        finally:
            subprocess.run([*runc, "delete", "--force", name], capture_output=True)


@pytest.fixture
def neighbour(image, tmp_path):
    """The pid of the ledger, run by another user in a container of its own."""
    root = shutil.copytree(image[0], tmp_path / "neighbour-root")
    shutil.copy(workload("ledger.c"), root / "usr/bin/ledger")
    pod = f"pgbpf-test-kubepods-pod{POD_ID}"
    with container(tmp_path / "neighbour", root,
                   {"args": ["/usr/bin/ledger"], "user": {"uid": 1000, "gid": 1000}},
                   [{"type": "pid"}], cgroupsPath=f"{pod}/{NEIGHBOUR_ID}") as (runner, pid):
        assert runner.stdout.readline() == "ready\n"
        yield pid
    for leftover in Path("/sys/fs/cgroup").glob(f"**/{pod}"):
        leftover.rmdir()


def profile_as_deployed(manifest, image, scratch, namespaces):
    """Runs the manifest's container for two seconds, and returns the rows of its snapshots."""
    document = yaml.safe_load((ROOT / "tools/deploy/kubernetes" / manifest).read_text())
    pod = document["spec"].get("template", document)["spec"]
    assert pod.get("hostPID") if not namespaces else pod.get("shareProcessNamespace")
    spec = next(spec for spec in pod["containers"] if spec["name"] == "pgbpf")
    capabilities = ["CAP_" + name for name in spec["securityContext"]["capabilities"]["add"]]
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        capabilities.append("CAP_SYS_ADMIN")
    (scratch / "data").mkdir()
    process = {
        "args": [*image[1], *spec["args"], "-d", "2", "-F", "499", "--listen", "127.0.0.1:9742"],
        "env": [f"{entry['name']}={entry.get('value', 'node-1')}" for entry in spec["env"]],
        "user": {"uid": 0, "gid": 0},
        "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities)}
    data = {"destination": "/data", "source": str(scratch / "data"), "options": ["bind"]}
    with container(scratch / "pgbpf", image[0], process, namespaces, [data]) as (runner, _):
        assert runner.wait(120) == 0, runner.stderr.read()
    return pgbpf_json("report", *snapshots(scratch / "data/snapshots"), "--sort",
                      "host,container,pod,pid,comm,type,field,page_size")["rows"]


def test_a_sidecar_types_its_neighbour_and_sees_nothing_else(image, neighbour, tmp_path):
    with ledger("outsider"):
        rows = profile_as_deployed("sidecar.yaml", image, tmp_path,
                                   [{"type": "pid", "path": f"/proc/{neighbour}/ns/pid"}])
    planted = samples(rows, pid=1, type="struct account", field="balance", page_size=BASE_PAGE)
    assert planted > samples(rows, pid=1) / 2
    assert samples(rows, comm="ledger") and not samples(rows, comm="outsider")


def test_a_daemon_set_labels_by_container_and_pod(image, neighbour, tmp_path):
    rows = profile_as_deployed("daemonset.yaml", image, tmp_path, [])
    planted = [row for row in rows if row["pid"] == neighbour and row["type"] == "struct account"]
    assert planted
    for row in planted:
        assert (row["host"], row["pod"]) == ("node-1", POD_ID)
        assert len(row["container"]) >= 12 and NEIGHBOUR_ID.startswith(row["container"])


def test_the_image_needs_nothing_from_outside(image):
    assert output_of("chroot", image[0], *image[1], "--version").startswith("pgbpf ")
