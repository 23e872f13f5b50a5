"""Debian's PostgreSQL and MariaDB: at work on the host, and as files for a guest."""
import contextlib
import shlex
import subprocess

from tools.bench.support import meter, stock
from tools.bench.support.processes import spawned, wait_until
from tools.bench.support.servers import as_ordinary_user
from tools.debian_archive import run


class Postgres:
    """It listens only on a socket in `folder`, which must be the test's alone."""

    def __init__(self, folder):
        tree = stock.tree("postgres")
        self.folder, self.data = folder, folder / "data"
        self.tools = tree / "usr/lib/postgresql/15/bin"
        self.libraries = stock.with_libraries(tree)
        self.start = [*as_ordinary_user(folder), *self.libraries]
        self.programs = [self.tools / "postgres", self.tools / "psql"]
        run(*self.start, self.tools / "initdb", "--no-sync", "--no-locale", "--auth=trust",
            "--username=test", self.data, cwd=folder)
        (self.data / "postgresql.conf").write_text(
            f"listen_addresses = ''\nunix_socket_directories = '{folder}'\n"
            "shared_buffers = 256MB\nfsync = off\n")
        self.archive = folder / "files.tar"
        run("tar", "-cf", self.archive, self.data, self.tools.parent / "lib/plpgsql.so",
            tree / "usr/share/postgresql/15/timezonesets")

    @contextlib.contextmanager
    def at_work(self):
        pgbench = [*self.start, self.tools / "pgbench", "-h", self.folder, "-U", "test", "postgres"]
        with spawned(*self.start, self.tools / "postgres", "-D", self.data) as server:
            wait_until(lambda: "ready" in meter.read(self.data / "postmaster.pid"), "PostgreSQL")
            run(*pgbench, "--initialize", "--scale=10", "--unlogged-tables", cwd=self.folder)
            run(*pgbench, "--select-only", "--protocol=prepared", "--transactions=60000")
            with spawned(*pgbench, "--no-vacuum", "--select-only", "--protocol=prepared",
                         "--client=32", "--time=600"):
                yield server

    def script(self, steps):
        """Starts it in a guest, has it answer a query, and prints its pid."""
        return f"""chown -R nobody {self.folder}; cd {self.data}
            echo {shlex.quote(chr(10).join(steps.settings))} >>postgresql.conf
            su nobody -c 'exec {self.tools}/postgres -D .' >/tmp/log 2>&1 &
            until grep -qs ready postmaster.pid; do
                kill -0 $! || {{ cat /tmp/log >&2; exit 1; }}; sleep 0.1
            done
            {self.tools}/psql -h {self.folder} -U test -c 'select 1' postgres >&2
            head -n 1 postmaster.pid"""


class Mariadb:
    ROWS = 1_000_000

    def __init__(self, folder):
        tree = stock.tree("mariadb")
        self.folder, self.libraries = folder, stock.with_libraries(tree)
        self.programs = server, client = [tree / "usr/sbin/mariadbd", tree / "usr/bin/mariadb"]
        self.server = [server, f"--defaults-file={folder}/my.cnf"]
        self.client = [client, "--no-defaults", f"--socket={folder}/socket"]
        (folder / "data").mkdir()
        (folder / "my.cnf").write_text(
            f"[mysqld]\nuser = root\ndatadir = {folder}/data\nsocket = {folder}/socket\n"
            "skip-networking\nskip-grant-tables\ninnodb_buffer_pool_size = 384M\n")
        self.archive = folder / "files.tar"
        run("tar", "-cf", self.archive, folder / "data", folder / "my.cnf")

    @contextlib.contextmanager
    def at_work(self):
        client = [*self.libraries, *self.client, "-e"]
        with spawned(*self.libraries, *self.server) as server:
            wait_until(lambda: not subprocess.run([*client, "select 1"],
                                                  capture_output=True).returncode, "MariaDB")
            run(*client, f"""create database test; use test;
                create table item (id int primary key, next int, rest char(200));
                insert into item select seq, seq, '' from seq_1_to_{self.ROWS}""")
            with spawned(*client, """use test; select straight_join sum(item.next)
                    from seq_1_to_1000000000 join item on id = crc32(seq) %""" f" {self.ROWS}"):
                yield server
            server.kill()

    def script(self, steps):
        return f"""echo {shlex.quote(chr(10).join(steps.settings))} >>{self.folder}/my.cnf
            {shlex.join(map(str, self.server))} >/tmp/log 2>&1 &
            until test -S {self.folder}/socket; do
                kill -0 $! || {{ cat /tmp/log >&2; exit 1; }}; sleep 0.1
            done
            {shlex.join(map(str, self.client))} -e 'select 1' >&2
            echo $!"""
