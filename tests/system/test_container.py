"""The OCI image under runc, with the capabilities that the Kubernetes manifests ask for."""
import contextlib
import hashlib
import io
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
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
def neighbour(image, tmp_path, request):
    """The pid of a program, by default the ledger, run by another user in its own container."""
    root = shutil.copytree(image[0], tmp_path / "neighbour-root")
    shutil.copy(workload(*getattr(request, "param", ["ledger.c"])), root / "usr/bin/ledger")
    pod = f"pgbpf-test-kubepods-pod{POD_ID}"
    with container(tmp_path / "neighbour", root,
                   {"args": ["/usr/bin/ledger"], "user": {"uid": 1000, "gid": 1000}},
                   [{"type": "pid"}], cgroupsPath=f"{pod}/{NEIGHBOUR_ID}") as (runner, pid):
        assert runner.stdout.readline() == "ready\n"
        yield pid
    for leftover in Path("/sys/fs/cgroup").glob(f"**/{pod}"):
        leftover.rmdir()


def read_manifest(manifest):
    """Its documents by kind, its pod, and our container."""
    text = (ROOT / "tools/deploy/kubernetes" / manifest).read_text()
    documents = {document["kind"]: document for document in yaml.safe_load_all(text)}
    pod = documents.get("Pod") or documents["DaemonSet"]["spec"]["template"]
    return documents, pod, next(spec for spec in pod["spec"]["containers"]
                                if spec["name"] == "pgbpf")


def mount_volumes(manifest, scratch, secret):
    """A Secret is laid out as the kubelet does it, with `secret` added to the manifest's keys."""
    documents, pod, spec = read_manifest(manifest)
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    assert not {"data", "stringData"} & set(documents["Secret"])
    for mount in spec["volumeMounts"]:
        source = scratch / Path(mount["mountPath"]).name
        source.mkdir()
        if wanted := volumes[mount["name"]].get("secret"):
            assert wanted["secretName"] == documents["Secret"]["metadata"]["name"]
            (source / "..version").mkdir()
            (source / "..data").symlink_to("..version")
            for key, value in secret.items():
                (source / "..data" / key).write_text(value)
                (source / "..data" / key).chmod(wanted["defaultMode"])
                (source / key).symlink_to(f"..data/{key}")
        yield {"destination": mount["mountPath"], "source": str(source),
               "options": ["bind", "ro" if mount.get("readOnly") else "rw"]}


def deployed(manifest, image, scratch, namespaces, **secret):
    """The manifest's container, on the loopback of a network namespace of its own."""
    _, _, spec = read_manifest(manifest)
    capabilities = ["CAP_" + name for name in spec["securityContext"]["capabilities"]["add"]]
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        capabilities.append("CAP_SYS_ADMIN")
    process = {
        "args": [*image[1], *spec["args"], "-F", "499", "--listen", "127.0.0.1:9742"],
        "env": [f"{entry['name']}={entry.get('value', 'node-1')}" for entry in spec["env"]],
        "user": {"uid": 0, "gid": 0},
        "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities)}
    return container(scratch / "bundle", image[0], process, namespaces,
                     mount_volumes(manifest, scratch, secret))


def status_inside(pid, path, token=""):
    script = "import deployment, sys; print(deployment.fetch(*sys.argv[1:])[0])"
    return int(output_of("nsenter", f"--net=/proc/{pid}/ns/net", sys.executable, "-c", script,
                         f"http://127.0.0.1:9742{path}", token,
                         env={**os.environ, "PYTHONPATH": str(Path(__file__).parent)}))


def profile_as_deployed(manifest, image, scratch, namespaces, seconds=2):
    """Runs the manifest's container for some seconds, and returns the rows of its snapshots."""
    _, pod, spec = read_manifest(manifest)
    assert pod["spec"].get("shareProcessNamespace" if namespaces else "hostPID")
    with deployed(manifest, image, scratch, namespaces, token="planted") as (runner, pid):
        said = ""
        while "sampling in" not in said:
            assert (line := runner.stderr.readline()), said
            said += line
        assert status_inside(pid, spec["livenessProbe"]["httpGet"]["path"]) == 200
        assert status_inside(pid, "/metrics") == 401
        assert status_inside(pid, f"/debug/pprof/profile?seconds={seconds}", "planted") == 200
        os.kill(pid, signal.SIGTERM)
        assert runner.wait(120) == 0, runner.stderr.read()
    return pgbpf_json("report", *snapshots(scratch / "data/snapshots"), "--sort",
                      "host,container,pod,pid,comm,type,field,offset,page_size")["rows"]


def test_a_sidecar_types_its_neighbour_and_sees_nothing_else(image, neighbour, tmp_path):
    with ledger("outsider"):
        rows = profile_as_deployed("sidecar.yaml", image, tmp_path,
                                   [{"type": "pid", "path": f"/proc/{neighbour}/ns/pid"}])
    planted = samples(rows, pid=1, type="struct account", field="balance", page_size=BASE_PAGE)
    assert planted > samples(rows, pid=1) / 2
    assert samples(rows, comm="ledger") and not samples(rows, comm="outsider")


@pytest.mark.parametrize("neighbour", [["vtables.c", "-g0"]], indirect=True, ids=["vtables"])
def test_a_sidecar_reads_the_classes_of_another_user(image, neighbour, tmp_path):
    rows = profile_as_deployed("sidecar.yaml", image, tmp_path,
                               [{"type": "pid", "path": f"/proc/{neighbour}/ns/pid"}], seconds=7)
    assert {(row["type"], row["offset"]) for row in rows if row["type"] in ("Apple", "Pear")} == {
        ("Apple", 16), ("Pear", 24)}


def test_a_daemon_set_labels_by_container_and_pod(image, neighbour, tmp_path):
    rows = profile_as_deployed("daemonset.yaml", image, tmp_path, [])
    planted = [row for row in rows if row["pid"] == neighbour and row["type"] == "struct account"]
    assert planted
    for row in planted:
        assert (row["host"], row["pod"]) == ("node-1", POD_ID)
        assert len(row["container"]) >= 12 and NEIGHBOUR_ID.startswith(row["container"])


@pytest.mark.parametrize("manifest", ["sidecar.yaml", "daemonset.yaml"])
def test_an_unedited_manifest_fails_closed(image, tmp_path, manifest):
    with deployed(manifest, image, tmp_path, [{"type": "pid"}]) as (runner, _):
        assert runner.wait(120) == 1
        assert "put that in the mounted Secret" in runner.stderr.read()
    documents, pod, spec = read_manifest(manifest)
    policy, port = documents["NetworkPolicy"]["spec"], spec["ports"][0]["containerPort"]
    assert policy["podSelector"]["matchLabels"] == pod["metadata"]["labels"]
    rule, = (rule for rule in policy["ingress"] if rule["ports"][0]["port"] == port)
    assert [set(peer) for peer in rule["from"]] == [{"namespaceSelector", "podSelector"}]


def test_the_image_needs_nothing_from_outside(image):
    assert output_of("chroot", image[0], *image[1], "--version").startswith("pgbpf ")


@pytest.mark.parametrize("terminal", ["xterm", "tmux-256color", "no-such-terminal"])
def test_top_in_the_image_knows_the_common_terminals(image, terminal):
    """It looks for the terminal first, and then for /proc, which this root lacks."""
    ours, theirs = os.openpty()
    with open(ours), open(theirs) as screen:
        result = subprocess.run(["chroot", image[0], *image[1], "top"], stdin=screen, stdout=screen,
                                stderr=subprocess.PIPE, text=True, timeout=60,
                                env={"PATH": os.environ["PATH"], "TERM": terminal})
    assert ("terminfo" if terminal == "no-such-terminal" else "/proc") in result.stderr
