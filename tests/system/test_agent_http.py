"""The agent's routes, read by Prometheus, promtool and `go tool pprof`."""
import contextlib
import gzip
import http.client
import os
import re
import socket
from pathlib import Path

import pytest

from deployment import (BASE_PAGE, agent, eventually, fetch, ledger, output_of, prometheus, series,
                        snapshots, tool)
from harness import pgbpf, pgbpf_json

PPROF = "/debug/pprof/profile"
TOKEN = "c2VjcmV0+/Zm9v=="


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("agent")
    with ledger() as target, agent(scratch, "-F", 499, "--interval", 1, "--listen", 0, "-p",
                                   target.pid, "--output-dir", scratch / "snapshots") as it:
        it.folder = scratch / "snapshots"
        it.await_more("pgbpf_intervals_total")
        yield it
        it.stop()


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("guarded")
    (scratch / "token").write_bytes(f"\ufeff {TOKEN} \r\n\r\n".encode())
    with ledger() as target, agent(scratch, "-F", 499, "--interval", 1, "--listen", 0, "-p",
                                   target.pid, "--token-file", scratch / "token") as it:
        it.token, it.token_file = TOKEN, scratch / "token"
        it.await_more("pgbpf_intervals_total")
        yield it
        it.stop()
        assert TOKEN not in it.log.read_text()


def connect(it):
    return socket.create_connection(("127.0.0.1", it.port), timeout=30)


def descriptors(it):
    return list(Path(f"/proc/{it.process.pid}/fd").iterdir())


def pprof(source, *options):
    return output_of(tool("go"), "tool", "pprof", "-symbolize=none", *options, source)


def pprof_samples(source):
    return int(re.search(r"of (\d+) total", pprof(source, "-sample_index=samples", "-top"))[1])


def test_a_bare_port_is_on_loopback_and_a_taken_one_is_refused(served):
    assert served.url.startswith("http://127.0.0.1:")
    assert "in use" in pgbpf("agent", "--listen", served.port, status=1).stderr


def test_routes(served):
    assert served.get("/healthz") == b"ok\n"
    assert fetch(served.url + "/etc/passwd")[0] == 404
    for seconds in "0", "-1", "soon", "301":
        assert fetch(f"{served.url}{PPROF}?seconds={seconds}")[0] == 400


def ask(it, path, authorization=None, method="GET"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", it.port, 60)) as client:
        client.request(method, path,
                       headers={"Authorization": authorization} if authorization else {})
        reply = client.getresponse()
        return reply.status, reply.getheader("WWW-Authenticate")


@pytest.mark.sanitized
def test_only_healthz_is_served_without_the_token(guarded):
    refusal = (401, 'Bearer realm="pgbpf"')
    assert ask(guarded, "/healthz") == ask(guarded, "/healthz", "Bearer stale") == (200, None)
    for path in "/", "/metrics", PPROF, PPROF + "?seconds=1":
        assert ask(guarded, path) == ask(guarded, path, method="HEAD") == refusal
        assert ask(guarded, path, f"bearer  {TOKEN}") == (200, None)
    for wrong in "", " ", TOKEN[:-1], TOKEN + "=", TOKEN.lower(), "x" * 4096, "x" * 5000:
        assert ask(guarded, "/metrics", f"Bearer {wrong}") == refusal
    for wrong in TOKEN, f"Basic {TOKEN}":
        assert ask(guarded, "/metrics", wrong) == refusal


def test_the_first_line_says_whether_a_token_is_required(guarded, tmp_path):
    assert "(token required)" in guarded.log.read_text()
    with agent(tmp_path, "--listen", 0, "-p", os.getpid()) as it:
        assert "(no token required)" in it.log.read_text()


def test_a_new_token_takes_effect_and_a_lost_one_lets_nobody_in(tmp_path):
    file = tmp_path / "token"
    file.write_text("first\n")
    with agent(tmp_path, "--listen", 0, "-p", os.getpid(),
               env={**os.environ, "PGBPF_TOKEN_FILE": str(file)}) as it:
        def statuses():
            return [fetch(it.url + "/metrics", token)[0] for token in (None, "first", "second")]

        assert statuses() == [401, 200, 401]
        file.write_text("")
        assert statuses() == [401, 503, 503]
        file.unlink()
        assert statuses() == [401, 503, 503] and it.get("/healthz")
        file.write_text("second")
        assert statuses() == [401, 401, 200]
    assert it.log.read_text().count("cannot use the token file") == 1


def test_the_token_may_come_from_a_pipe(tmp_path):
    reading, writing = os.pipe()
    os.write(writing, b"piped\n")
    os.close(writing)
    with open(reading), agent(tmp_path, "--listen", 0, "-p", os.getpid(), "--token-file",
                              f"/dev/fd/{reading}", pass_fds=[reading]) as it:
        assert [fetch(it.url, token)[0] for token in ("piped", "piped", None)] == [200, 200, 401]


@pytest.mark.parametrize("content, cause", [
    (None, "No such file"),
    (b"", "empty"),
    (b"\xef\xbb\xbf \r\n", "empty"),
    (b"hunter2\nother\n", "more than one line"),
    (b"Bearer hunter2\n", "more than one word"),
    (b'"hunter2"\n', "in quotes"),
    ("hunter2\r\n".encode("utf-16"), "UTF-16"),
    ("hunter2\u00a0".encode(), "not printable ASCII"),
    pytest.param(b"hunter2" * 1000, "longer than", id="long"),
])
def test_an_unclear_token_file_is_refused(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "token").write_bytes(content)
    said = pgbpf("agent", "-d", 1, "--listen", 0, "--token-file", tmp_path / "token",
                 status=1).stderr
    assert cause in said and "hunter2" not in said


def test_a_token_with_no_server_is_refused(tmp_path):
    assert "Give --listen" in pgbpf("agent", "-d", 1, "--textfile", tmp_path / "pgbpf.prom",
                                    "--token-file", tmp_path / "token", status=2).stderr


def test_metrics_are_clean_and_name_the_planted_type(served):
    text = served.metrics()
    assert output_of(tool("promtool"), "check", "metrics", input=text) == ""
    labels, _ = max(series(text, "pgbpf_sampled_cpu_seconds_total"), key=lambda pair: pair[1])
    assert (labels["comm"], labels["type"], labels["page_size"]) == (
        "ledger", "struct account", f"{BASE_PAGE // 1024}K")
    assert eventually(lambda: series(served.metrics(), "pgbpf_huge_page_ratio"))[0][1] < 0.1
    assert served.count("pgbpf_agent_cpu_seconds_total") > 0
    assert not re.search("0x[0-9a-f]{6}", text)


def encoded(it, path, accepted):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", it.port, 60)) as client:
        client.putrequest("GET", path, skip_accept_encoding=True)
        if accepted is not None:
            client.putheader("Accept-Encoding", accepted)
        client.endheaders()
        reply = client.getresponse()
        return reply.headers, reply.read()


@pytest.mark.sanitized
def test_metrics_are_gzipped_for_those_who_want_that(served):
    for accepted in None, "", "br", "gzipped", "gzip;q=0", "*, gzip ; Q=0.0", "*;q=0", ",;q=", \
            "gzip;q=0.5, identity":
        headers, body = encoded(served, "/metrics", accepted)
        assert (headers["Content-Encoding"], headers["Vary"]) == (None, "Accept-Encoding"), accepted
        assert body.startswith(b"# HELP")
    for accepted in "gzip", "br;q=0,\tGZip", "*", "gzip;q=0.001", "identity;q=0.4, gzip; q=0.5":
        headers, body = encoded(served, "/metrics", accepted)
        assert (headers["Content-Encoding"], headers["Vary"]) == ("gzip", "Accept-Encoding")
        assert len(body) < len(gzip.decompress(body)) / 2
    served.await_more("pgbpf_intervals_total")
    eventually(lambda: gzip.decompress(encoded(served, "/metrics", "gzip")[1])
               == served.get("/metrics"))
    assert encoded(served, PPROF, "gzip")[0]["Content-Encoding"] is None  # it is a gzip file


def test_prometheus_scrapes_the_planted_type_with_the_token_file(guarded, tmp_path):
    query = "topk(1, sum by (type) (pgbpf_sampled_cpu_seconds_total))"
    with prometheus(tmp_path, guarded,
                    authorization={"credentials_file": str(guarded.token_file)}) as ask_api:
        assert eventually(lambda: ask_api("query", query=query))[0]["metric"] == {
            "type": "struct account"}


def test_pprof_of_the_last_interval_has_the_total_of_its_snapshot(served, tmp_path):
    (tmp_path / "last.pb.gz").write_bytes(served.get(PPROF))
    recent = snapshots(served.folder)[-3:]
    assert pprof_samples(tmp_path / "last.pb.gz") in [pgbpf_json("report", snapshot)["samples"]
                                                      for snapshot in recent]


@pytest.mark.threaded
@pytest.mark.sanitized
def test_a_pprof_window_takes_nothing_from_its_snapshot(tmp_path, monkeypatch):
    monkeypatch.setenv("PPROF_TMPDIR", str(tmp_path))
    with ledger() as target, agent(tmp_path, "-F", 499, "--interval", "1h", "--listen", 0, "-p",
                                   target.pid, "--output-dir", tmp_path) as it:
        assert fetch(it.url + PPROF)[0] == 503
        with connect(it) as impatient:
            impatient.sendall(f"GET {PPROF}?seconds=100 HTTP/1.1\r\n\r\n".encode())
            raw = pprof(f"{it.url}{PPROF}?seconds=1", "-raw")
        it.stop()
    assert "struct account" in raw
    assert set(re.findall(r"0x[0-9a-f]+", raw)) <= {"0x0"}
    window = pprof_samples(next(tmp_path.glob("*.pb.gz")))
    assert 0 < window <= pgbpf_json("report", *snapshots(tmp_path))["samples"]
    assert len(snapshots(tmp_path)) == 1


@pytest.mark.threaded
@pytest.mark.sanitized
def test_slow_and_broken_clients_cost_only_themselves(served):
    before = len(descriptors(served))
    requests = [b"", b"GET /metr", b"\0\xff nonsense\r\n\r\n",
                b"GET /metrics HTTP/1.1\r\n\r\n" * 500, b"GET / HTTP/1.1\r\nX: " + b"x" * 20_000,
                f"GET {PPROF}?seconds=300 HTTP/1.1\r\n\r\n".encode()]
    with contextlib.ExitStack() as clients:
        for request in requests * 20:
            with contextlib.suppress(ConnectionError):
                clients.enter_context(connect(served)).sendall(request)
        served.await_more("pgbpf_snapshots_total")
        assert served.get("/healthz") == b"ok\n"
        assert len(descriptors(served)) < before + 50
    eventually(lambda: fetch(f"{served.url}{PPROF}?seconds=1")[0] == 200)
