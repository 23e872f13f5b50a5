"""A Kubernetes API server of the test's own, on loopback. It has no nodes, so nothing ever runs."""
import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess

import pytest

from deployment import daemon, eventually
from harness import ROOT


def program(name):
    path = shutil.which(name, path=f"{ROOT}/build/kubernetes/bin:{os.environ['PATH']}")
    return path or pytest.skip(f"{name} is missing: `sudo tools/bootstrap test` installs it where "
                               "there is micromamba")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                for _ in range(count)]


@contextlib.contextmanager
def api_server(folder):
    """Yields a function that runs a script in `folder`, where kubectl knows no other cluster."""
    etcd, server, client = map(program, ("etcd", "kube-apiserver", "kubectl"))
    store_port, peer_port, port = free_ports(3)
    store, peer = f"http://127.0.0.1:{store_port}", f"http://127.0.0.1:{peer_port}"
    token = secrets.token_hex(16)
    # The server makes this certificate and its key, which will also do for service accounts.
    certificate, key = folder / "apiserver.crt", folder / "apiserver.key"
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "kubeconfig").write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": f"https://127.0.0.1:{port}",
                                                  "certificate-authority": str(certificate)}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))
    environment = {"HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig"),
                   "PATH": f"{os.path.dirname(client)}:{os.defpath}"}

    def shell(script, text=None):
        return subprocess.run(["bash", "-ec", script], input=text, cwd=folder, env=environment,
                              capture_output=True, text=True, timeout=180)

    with open(folder / "log", "w") as log, daemon(
            etcd, f"--data-dir={folder}/etcd", f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}", f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}",
            env=environment, stderr=log), daemon(
            server, f"--etcd-servers={store}", "--bind-address=127.0.0.1", f"--secure-port={port}",
            "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24", f"--cert-dir={folder}",
            f"--token-auth-file={folder}/tokens", "--authorization-mode=RBAC",
            "--service-account-issuer=test", f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}", env=environment, stderr=log) as process:
        eventually(lambda: process.poll() is not None
                   or shell("kubectl get --raw=/readyz").returncode == 0, seconds=300)
        assert process.poll() is None, (folder / "log").read_text()[-4000:]
        yield shell
