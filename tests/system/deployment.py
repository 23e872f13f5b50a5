"""Runs the agent, and the programs that it is deployed with."""
import contextlib
import functools
import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request

import pytest

from harness import (BUILD, PGBPF, ROOT, assert_no_sanitizer_report, pgbpf_json, running, samples,
                     workload)

BASE_PAGE = os.sysconf("SC_PAGE_SIZE")
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def tool(name):
    """A program that is installed, or that tools/bootstrap unpacked."""
    daemons = ROOT / "build" / "daemons" / "usr"
    path = shutil.which(name, path=f"{daemons}/bin:{daemons}/sbin:{os.environ['PATH']}:/usr/sbin")
    return path or pytest.skip(f"{name} is missing: run `sudo tools/bootstrap test`")


def output_of(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600,
                            **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(*arguments):
    return output_of("make", "-s", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments)


def eventually(probe, seconds=60):
    """The first true result of `probe`."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s"
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def daemon(*command, **options):
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@functools.cache
def own_service():
    """The unit or container that the tests run in, which then holds all that they start."""
    rows = pgbpf_json("record", "-s", "service", "-F", 2000, "--", "sh", "-c",
                      "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done")["rows"]
    return rows[0]["service"] if rows[0]["service"] != "sh" else None


def ledger(*names):
    return running(workload("ledger.c"), *names)


def snapshots(folder):
    return sorted(folder.glob("*.pgbpf"))


def planted_samples(*inputs):
    """The samples on the ledger's hot field, with its page size."""
    rows = pgbpf_json("report", "--sort", "type,field,page_size", *inputs)["rows"]
    return samples(rows, type="struct account", field="balance", page_size=BASE_PAGE)


def fetch(url, token=None):
    """The status and the body."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        with OPENER.open(urllib.request.Request(url, headers=headers), timeout=60) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def series(text, name):
    """The (labels, value) pairs of one metric."""
    return [(dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
            for labels, value in re.findall(rf"^{name}(\{{.*\}})? (\S+)$", text, re.M)]


class Agent:
    def __init__(self, process, log):
        self.process, self.log, self.token = process, log, None
        eventually(lambda: "sampling in" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        listening = re.search(r"listening on (http://\S+:(\d+))", log.read_text())
        self.url, self.port = (listening[1], int(listening[2])) if listening else (None, None)

    def get(self, path):
        status, body = fetch(self.url + path, self.token)
        assert status == 200, body
        return body

    def metrics(self):
        return self.get("/metrics").decode()

    def count(self, name):
        return sum(value for _, value in series(self.metrics(), name))

    def await_more(self, name, more=1):
        wanted = self.count(name) + more
        eventually(lambda: self.count(name) >= wanted)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()


@contextlib.contextmanager
def agent(scratch, *arguments, prefix=(), **options):
    log = scratch / "agent.log"
    with open(log, "w") as errors, daemon(*prefix, PGBPF, "agent", "--source", "timer", *arguments,
                                          stderr=errors, **options) as process:
        yield Agent(process, log)
    assert_no_sanitizer_report(log.read_text())


@contextlib.contextmanager
def prometheus(scratch, it, **job):
    """Scrapes an agent. Gives a function that asks its API for a route's result."""
    (scratch / "config.yml").write_text(json.dumps({
        "global": {"scrape_interval": "200ms"},
        "scrape_configs": [{"job_name": "pgbpf", **job,
                            "static_configs": [{"targets": [f"127.0.0.1:{it.port}"]}]}]}))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def is_ready():
        with contextlib.suppress(OSError):
            return fetch(f"http://{address}/-/ready")[0] == 200

    def ask(route, **parameters):
        status, body = fetch(f"http://{address}/api/v1/{route}?"
                             + urllib.parse.urlencode(parameters))
        assert status == 200, body
        data = json.loads(body)["data"]
        return data["result"] if route == "query" else data

    with daemon(tool("prometheus"), "--config.file=config.yml", "--storage.tsdb.path=data",
                f"--web.listen-address={address}", cwd=scratch, stderr=subprocess.DEVNULL):
        eventually(is_ready)
        yield ask
