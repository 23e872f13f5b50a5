"""Fixtures that several files of system tests use."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from browser import CHROMIUM, chromium
from harness import V1_MEMORY, running


@pytest.fixture
def cgroup():
    """A memory cgroup beneath ours, with the children a and b."""
    own = re.search(r":memory:/(.*)", Path("/proc/self/cgroup").read_text())
    if not own or not (V1_MEMORY / "release_agent").exists() \
            or not os.access(V1_MEMORY / own[1], os.W_OK):
        pytest.skip("needs the whole tree of a v1 memory controller; the guests test v2")
    parent = V1_MEMORY / own[1] / f"pgbpf-test-{os.getpid()}"
    folders = [parent, parent / "a", parent / "b"]
    for folder in folders:
        folder.mkdir()
    yield parent
    for folder in reversed(folders):
        folder.rmdir()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which(CHROMIUM):
        pytest.skip("Chromium is not installed")
    with chromium(tmp_path_factory.mktemp("browser")) as started:
        yield started


@pytest.fixture
def shell():
    """A target that runs the commands that it is given."""
    with running("sh", "-c", 'echo; while read line; do eval "$line"; echo; done',
                 stdin=subprocess.PIPE) as process:
        def execute(command):
            print(command, ">/dev/null", file=process.stdin, flush=True)
            process.stdout.readline()
        process.execute = execute
        yield process
