"""A real API server judges the manifests, and the commands that come with them."""
import base64
import json
import re
import shutil

import pytest
import yaml

from api_server import api_server
from deployment import eventually
from harness import ROOT

MANIFESTS = ROOT / "tools/deploy/kubernetes"
each_manifest = pytest.mark.parametrize("name", sorted(file.stem for file in MANIFESTS.iterdir()))


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    folder = shutil.copytree(MANIFESTS, tmp_path_factory.mktemp("kubernetes"), dirs_exist_ok=True)
    with api_server(folder) as run:
        yield run


def accepted(result):
    """A warning, as of a deprecated field or a violated policy, fails too."""
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def enter_namespace(shell, name, level):
    """No controller runs, which would add the service account."""
    accepted(shell(f"""kubectl create namespace {name}
        kubectl label namespace {name} pod-security.kubernetes.io/enforce={level}
        kubectl config set-context --current --namespace={name}
        kubectl create serviceaccount default"""))


def pod_of(manifest):
    """The pod itself, or the one that the DaemonSet's controller would ask for."""
    last = list(yaml.safe_load_all(manifest))[-1]
    pod = last["spec"].get("template", last)
    return json.dumps({"apiVersion": "v1", "kind": "Pod", "spec": pod["spec"],
                       "metadata": {**pod["metadata"], "name": "trial"}})


@each_manifest
def test_a_manifest_is_admitted_after_the_commands_at_its_top_and_keeps_its_token(shell, name):
    manifest = (MANIFESTS / f"{name}.yaml").read_text()
    label, fill = re.findall(r"^#   (kubectl .*)", manifest, re.M)
    enter_namespace(shell, name, "baseline")

    def try_pod():
        return shell("kubectl create --dry-run=server --validate=strict -o json -f -",
                     pod_of(manifest))

    # Admission reads a namespace's labels from a cache.
    eventually(lambda: 'violates PodSecurity "baseline' in try_pod().stderr)
    accepted(shell(label.replace("NAME", name)))
    eventually(lambda: "violates PodSecurity" not in try_pod().stderr)
    volumes = json.loads(accepted(try_pod()))["spec"]["volumes"]
    secret, = (volume["secret"] for volume in volumes if "secret" in volume)
    assert secret["defaultMode"] == 0o400

    apply = f"kubectl apply --validate=strict -f {name}.yaml"
    assert accepted(shell(apply)).count(" created\n") == 3
    accepted(shell(f"{fill}\n{apply}"))
    stored = json.loads(accepted(shell(f"kubectl get secret {secret['secretName']} -o json")))
    assert re.fullmatch(b"[0-9a-f]{64}", base64.b64decode(stored["data"]["token"]))


@each_manifest
@pytest.mark.parametrize("right, wrong, complaint", [
    ("readOnlyRootFilesystem", "readOnlyRoot", "unknown field"),
    ("mountPath: /data}", "mountPath: /etc/pgbpf}", "must be unique"),
], ids=["field", "value"])
def test_a_mistake_is_refused(shell, name, right, wrong, complaint):
    manifest = (MANIFESTS / f"{name}.yaml").read_text().replace(right, wrong)
    enter_namespace(shell, f"{name}-{complaint.split()[0]}", "privileged")
    result = shell("kubectl apply --dry-run=server --validate=strict -f -", manifest)
    assert result.returncode and complaint in result.stderr


def test_the_commands_of_the_manual_leave_a_daemon_set_and_its_token(shell):
    commands, = re.findall(r"^```\n(kubectl .*?)^```", (ROOT / "docs/install.md").read_text(),
                           re.M | re.S)
    accepted(shell(commands))
    assert re.fullmatch("[0-9a-f]{64}", accepted(shell("cat token")))
    accepted(shell("kubectl -n pgbpf get daemonset pgbpf"))
