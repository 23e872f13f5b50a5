"""Stock servers that hold their data in private memory, under lookups of random keys."""
import contextlib
import random
import socket
import struct
import time
from collections.abc import Iterator
from pathlib import Path

from tools.bench.support import programs, servers, stock
from tools.bench.support.processes import spawned, wait_until
from tools.bench.support.turns import Copy
from tools.debian_archive import Unavailable, cached, run

HERE = Path(__file__).parent
CONNECTIONS = 8
VALUE = b"<" + b"v" * 98 + b">"
MARIADB_ROWS = 3_000_000


@contextlib.contextmanager
def listening(address: int | Path, *command: object) -> Iterator[tuple[int, list[socket.socket]]]:
    """Starts a server on a port of loopback or a Unix socket; yields its pid and connections."""
    clients: list[socket.socket] = []

    def connect() -> bool:
        is_local = isinstance(address, Path)
        client = stack.enter_context(socket.socket(socket.AF_UNIX if is_local else socket.AF_INET))
        client.settimeout(120)
        if client.connect_ex(str(address) if is_local else ("127.0.0.1", address)):
            client.close()
        else:
            clients.append(client)
        return len(clients) == CONNECTIONS

    with spawned(*command) as server, contextlib.ExitStack() as stack:
        wait_until(connect, " ".join(map(str, command)))
        yield server.pid, clients


def receive(client: socket.socket, mark: bytes, count: int = 1) -> None:
    """Only a good answer has the mark, so a miss or an error ends in a timeout."""
    reply = b""
    while reply.count(mark) < count:
        if not (more := client.recv(1 << 16)):
            raise Unavailable(f"the server hung up after {reply[-200:]!r}")
        reply += more


def ask(client: socket.socket, request: bytes, mark: bytes) -> None:
    client.sendall(request)
    receive(client, mark)


def asking(pid: int, clients: list[socket.socket], request: bytes, keys: int,
           mark: bytes = VALUE) -> Copy:
    """A batch is one request on each connection, with a random key for each % in it."""
    chance, count = random.Random(1), request.count(b"%")

    def work(batches: int) -> int:
        started = servers.cpu_ns(pid)
        for _ in range(batches):
            for client in clients:
                client.sendall(request % tuple(chance.choices(range(keys), k=count)))
            for client in clients:
                receive(client, mark, max(count, 1))
        time.sleep(0.001)  # the clock of a process that still runs lags by up to a tick
        return servers.cpu_ns(pid) - started

    return Copy(pid, work)


def program(name: str, path: str, folder: Path, *variables: str) -> list[str]:
    tree = stock.tree(name)
    return [*servers.as_ordinary_user(folder), *stock.with_libraries(tree), *variables,
            str(next(tree.glob(path)))]


@contextlib.contextmanager
def nginx() -> Iterator[Copy]:
    """One file of 1K, over kept connections."""
    port = servers.free_port()
    with servers.private_folder() as folder:
        (folder / "index.html").write_bytes(VALUE.rjust(1024))
        paths = "".join(f"{kind}_temp_path {kind};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "nginx.conf").write_text(
            f"daemon off; pid pid; events {{}} http {{ {paths} access_log off; "
            f"keepalive_requests 1000000000; server {{ listen 127.0.0.1:{port}; root .; }} }}")
        with listening(port, *program("nginx", "usr/sbin/nginx", folder), "-p", folder, "-c",
                       "nginx.conf", "-e", "errors") as (pid, clients):
            yield asking(pid, clients, b"GET /index.html HTTP/1.1\r\nHost: bench\r\n\r\n", 1)


@contextlib.contextmanager
def redis(keys: int) -> Iterator[Copy]:
    """GETs in pipelines of 64."""
    port = servers.free_port()
    with servers.private_folder() as folder, \
            listening(port, *program("redis", "usr/bin/redis-server", folder), "--bind",
                      "127.0.0.1", "--port", port, "--save", "", "--dir", folder) as (pid, clients):
        ask(clients[0], b'''EVAL "for i = 0, %d do redis.call('set', string.format('key:%%08d', i),\
 '%s') end return 1" 0\r\n''' % (keys - 1, VALUE), b":1\r\n")
        yield asking(pid, clients, b"*2\r\n$3\r\nGET\r\n$12\r\nkey:%08d\r\n" * 64, keys)


@contextlib.contextmanager
def memcached(keys: int) -> Iterator[Copy]:
    """64 keys in each get. The crawler would walk all items for seconds, in one copy at a time."""
    port = servers.free_port()
    with servers.private_folder() as folder, \
            listening(port, *program("memcached", "usr/bin/memcached", folder), "-l", "127.0.0.1",
                      "-p", port, "-m", 1024, "-o", "no_lru_crawler") as (pid, clients):
        for first in range(0, keys, 1000):
            clients[0].sendall(b"".join(b"set key:%08d 0 0 %d noreply\r\n%s\r\n"
                                        % (key, len(VALUE), VALUE)
                                        for key in range(first, first + 1000)))
        wait_until(lambda: has_grown(clients[0]), "memcached's hash table")
        # A hit costs more once the item has had two, and the recorded copy would get there first.
        for first in [*range(0, keys, 100)] * 3:
            ask(clients[0], b"get" + b" key:%08d" * 100 % (*range(first, first + 100),) + b"\r\n",
                b"END\r\n")
        yield asking(pid, clients, b"get" + b" key:%08d" * 64 + b"\r\n", keys)


def has_grown(client: socket.socket) -> bool:
    client.sendall(b"stats\r\n")
    return b"hash_is_expanding 0" in client.recv(1 << 16)


def packet(body: bytes, number: int = 0) -> bytes:
    """Of MariaDB's protocol."""
    return struct.pack("<I", len(body) | number << 24) + body


@contextlib.contextmanager
def mariadb_started(folder: Path, *variables: str) -> Iterator[tuple[int, list[socket.socket]]]:
    """Its only socket is in the private folder, so it needs no accounts."""
    protocol_41, secure_connection, utf8 = 0x200, 0x8000, 33
    login = struct.pack("<IIB23x", protocol_41 | secure_connection, 1 << 24, utf8) + b"bench\0\0"
    with listening(folder / "socket", *program("mariadb", "usr/sbin/mariadbd", folder, *variables),
                   "--no-defaults", f"--basedir={stock.tree('mariadb')}/usr",
                   f"--datadir={folder}/data", f"--socket={folder}/socket", "--skip-networking",
                   "--skip-grant-tables", "--innodb-buffer-pool-size=1G") as (pid, clients):
        for client in clients:
            receive(client, b"MariaDB")
            ask(client, packet(login, 1), b"\7\0\0\2\0")
        yield pid, clients


def execute(client: socket.socket, statement: bytes) -> None:
    client.sendall(packet(b"\3" + statement))
    if (reply := client.recv(1 << 16))[4] == 0xff:
        raise Unavailable(f"MariaDB refused {statement!r}: {reply[7:]!r}")


def prepare_mariadb(kept: Path) -> None:
    with servers.private_folder() as folder:
        (folder / "data").mkdir()
        servers.as_ordinary_user(folder / "data")
        with mariadb_started(folder) as (_, clients):
            for statement in (
                    b"create database bench", b"use bench",
                    b"create table items (id int primary key, value char(100), pad char(100))",
                    b"insert into items select seq, '%s', '' from seq_0_to_%d"
                    % (VALUE, MARIADB_ROWS - 1), b"flush tables items for export"):
                execute(clients[0], statement)
        run("cp", "-r", folder / "data", kept)


@contextlib.contextmanager
def mariadb(allow_thp: bool) -> Iterator[Copy]:
    """Selects by primary key, from a table that is all in the buffer pool."""
    variables = [f"LD_PRELOAD={programs.preload(HERE / 'allow_thp.c')}"] if allow_thp else []
    select = b"\3select value from bench.items where id = %8d"
    with servers.private_folder() as folder:
        servers.copy_data(cached(f"mariadb-data-{MARIADB_ROWS}", prepare_mariadb) / "data", folder)
        with mariadb_started(folder, *variables) as (pid, clients):
            ask(clients[0], packet(b"\3select max(value) from bench.items"), VALUE)
            yield asking(pid, clients, packet(select % 0)[:4] + select, MARIADB_ROWS)


@contextlib.contextmanager
def map_server(runtime: str, keys: int) -> Iterator[Copy]:
    """A map from names to records. A request is a line of 64 names."""
    port = servers.free_port()
    with servers.private_folder() as folder:
        if runtime == "java":  # a heap that grew after its collapse would be partly small again
            source, start = "MapServer.java", [
                *program("javac", "usr/lib/jvm/java-17-*/bin/java", folder), "-Xms1g", "-Xmx1g",
                "-XX:+AlwaysPreTouch"]
        elif runtime == "python":
            source, start = "map_server.py", [*program("python", stock.INTERPRETER, folder), "-I"]
        else:
            source, start = "map_server.js", ["node"]
        run("cp", HERE / source, folder)
        with listening(port, *start, folder / source, port, keys) as (pid, clients):
            copy = asking(pid, clients, b" ".join([b"user%d"] * 64) + b"\n", keys, b";")
            copy.work(2000)  # for the JIT compilers
            yield copy
