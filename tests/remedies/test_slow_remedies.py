"""Remedies that need a guest, a build of an allocator or a long wait, each applied as printed.

An emulated server spends its time quite differently. So a server's advice comes from the host, and
is then followed in a guest, where the machine's settings may be changed.
"""
import contextlib
import re
import shlex
import tempfile
import time
from pathlib import Path

import pytest

import remedies
from databases import Mariadb, Postgres
from guest import Guest
from harness import KIB, PGBPF, THP_MODE, WORKLOADS, pgbpf, pgbpf_json, running, workload
from huge_pages import THP, needs_collapse, record
from image import write_initramfs
from kernels import KERNELS
from remedies import (Steps, advice_for, allocator, applies, assert_huge, huge_bytes_in,
                      huge_bytes_of, needs_madvise_mode, program, restart_with, steps_of, type_in)
from tools.bench.support import stock
from tools.debian_archive import Archive, Unavailable, cached, run

pytestmark = needs_madvise_mode
ALWAYS = f"echo always >{THP_MODE}"
OTHERS_PAGES = 32
QUICK = "-accel tcg -smp 1 -m 3G"
# Slower, but an interrupt can land on any instruction.
TO_RECORD = f"{QUICK} -icount shift=2,sleep=off"


@pytest.fixture
def folder():
    """One that another user can be given."""
    with tempfile.TemporaryDirectory(prefix="pgbpf-test-") as name:
        yield Path(name)


@contextlib.contextmanager
def guest_with(folder, *programs, libraries=(), archive=None, machine=QUICK):
    """A guest that has the programs at their paths on the host, and the archive unpacked."""
    kernel = KERNELS[f"{Archive(stock.SUITE).architecture}-6.12"]
    files = {str(path): Path(path) for path in programs}
    for path in programs:
        with contextlib.suppress(Unavailable):  # a static one has none
            files.update({f"/lib/{name}": Path(found) for name, found in
                          re.findall(r"(\S+) => (/\S+)", run(*libraries, "ldd", path))})
    if archive:
        files["/files.tar"] = archive
    write_initramfs(kernel, folder / "initramfs", files)
    with Guest(kernel, folder / "initramfs", machine) as guest:
        guest.run("""mkdir -p /etc /dev/shm; mount -t tmpfs none /dev/shm; chmod 755 /
                     echo root:x:0:0::/:/bin/sh >/etc/passwd
                     echo nobody:x:65534:65534::/:/bin/sh >>/etc/passwd
                     test ! -e /files.tar || tar -C / -xf /files.tar""")
        yield guest


def start_in(guest, steps, *command):
    """Returns its pid, once it has printed a line."""
    words = shlex.join(map(str, [*steps.before, *command, *steps.arguments]))
    return int(guest.run(f"""{steps.script()}
        mkfifo ready; {words} >ready 2>/tmp/log &
        read -r line <ready; rm ready; echo $!""").stdout.split()[-1])


def huge_bytes(guest, pid):
    return huge_bytes_in(guest.run(f"cat /proc/{pid}/smaps_rollup").stdout)


def largest_hugetlb_mapping(guest, pid):
    """Such a mapping can have no other pages, so an idle database need not fill it."""
    sizes = guest.run(f"grep -B1 'KernelPageSize: *2048 kB' /proc/{pid}/smaps").stdout
    return max(map(int, re.findall(r"^Size: +(\d+)", sizes, re.M))) * KIB


def advice_in(guest, pid, action):
    """Leaves the process stopped, to spare the one CPU."""
    guest.run(f"""kill -STOP {pid}; mkfifo said
        pgbpf --verbose -p {pid} -d 0.3 -F 4000 -o /tmp/guest.pgbpf >/dev/null 2>said &
        while read -r line; do
            case $line in *"sampling has begun"*) kill -CONT {pid} ;; esac
        done <said
        kill -STOP {pid}; rm said""")
    result = guest.json("pgbpf advise /tmp/guest.pgbpf --format json")
    found = [advice for advice in result["advice"] if advice["action"] == action]
    assert found, str(result["services"])
    return found[0]


@applies("postgres", "mariadb")
def test_a_database_starts_on_the_pool_that_is_advised(remedy, words, folder):
    database = {"postgres": Postgres, "mariadb": Mariadb}[remedy](folder)
    with database.at_work() as server:
        advice = advice_for(server, folder, least=6000)
    steps = steps_of(advice, remedy)
    assert advice["switch"].startswith(steps.commands[0].split()[-1])
    with guest_with(folder, *database.programs, libraries=database.libraries,
                    archive=database.archive) as guest:
        guest.run(steps.script())
        pid = int(guest.run(database.script(steps)).stdout)
        assert_huge(advice, 0, largest_hugetlb_mapping(guest, pid))


@applies("hugetlb shared plain")
def test_a_pool_that_others_use_grows_by_what_is_needed(remedy, words, folder):
    heap = workload("heap.c")
    with guest_with(folder, heap, machine=TO_RECORD) as guest:
        guest.run(f"sysctl vm.nr_hugepages={OTHERS_PAGES + 5}")
        other = start_in(guest, Steps(), heap, 2 * OTHERS_PAGES, "shared", "MAP_HUGETLB")
        guest.run(f"kill -STOP {other}")
        pid = start_in(guest, Steps(), heap, 64, *words)
        advice = advice_in(guest, pid, "promote")
        guest.run(f"kill -KILL {pid}")
        pid = start_in(guest, steps_of(advice, remedy, first=False), heap, 64, *words)
        assert_huge(advice, 0, huge_bytes(guest, pid))
        assert guest.run("awk '/HugePages_Free/ { print $2 }' /proc/meminfo").stdout == "0\n"


def mimalloc_3():
    def build(into):
        Archive("trixie").unpack_source(into / "source", "mimalloc")
        run("gcc", "-O1", "-shared", "-fPIC", "-DNDEBUG", "-DMI_MALLOC_OVERRIDE", "-Iinclude",
            "-fno-builtin-malloc", "-ftls-model=initial-exec", "src/static.c", "-o",
            into / "libmimalloc.so.3", cwd=into / "source")

    return cached("mimalloc-3", build) / "libmimalloc.so.3"


@applies("shmem shared", "dev-shm dev-shm", "mode-always private", "mode-always small mimalloc-3",
         "tcmalloc small", "go")
def test_a_setting_of_the_machine(remedy, words, folder):
    command, files = [workload("heap.c"), 64, *words], [workload("heap.c")]
    if remedy == "go":
        command = files = [folder / "chase"]
        run("env", f"GOCACHE={PGBPF.parent}/go-cache", "go", "build", "-o", *files,
            WORKLOADS / "chase.go")
    if "small" in words:
        files.append(allocator("tcmalloc_minimal") if remedy == "tcmalloc" else mimalloc_3())
        command[:0] = ["env", f"LD_PRELOAD={files[-1]}"]
    with running(*command) as process:
        advice, before = advice_for(process, folder), huge_bytes_of(process.pid)
    steps = steps_of(advice, remedy, first=remedy != "mode-always")
    assert "MIMALLOC" not in advice["switch"]
    with guest_with(folder, *files) as guest:
        assert_huge(advice, before, huge_bytes(guest, start_in(guest, steps, *command)))


def advice_in_mode(mode, start, folder):
    """On the host, the program and pgbpf only read that it is the mode, from a file of ours."""
    (folder / "enabled").write_text("always madvise never\n".replace(mode, f"[{mode}]"))
    told = ["unshare", "--mount", "sh", "-c",
            f'mount --bind {folder}/enabled {THP_MODE} && exec "$@"', "sh"]
    with start(Steps(before=told)) as process:
        run(*told, PGBPF, "-p", str(process.pid), "-d", "3", "-F", "4000", "-o", folder / "a.pgbpf")
    return pgbpf_json("advise", folder / "a.pgbpf")["advice"][0]


@applies("mode-never small")
def test_under_mode_never(remedy, words, folder):
    command = [workload("heap.c"), 64, *words]
    advice = advice_in_mode("never", program(*command), folder)
    with guest_with(folder, command[0]) as guest:
        guest.run(f"echo never >{THP_MODE}")
        pid = start_in(guest, steps_of(advice, remedy, "glibc-heap"), *command)
        assert_huge(advice, 0, huge_bytes(guest, pid))


@applies("khugepaged,glibc small plain")
def test_a_heap_that_grew_in_small_steps_under_mode_always(remedy, words, folder):
    command = [workload("heap.c"), 64, *words]
    with guest_with(folder, command[0], machine=TO_RECORD) as guest:
        # Or it would collapse so small a heap by itself.
        guest.run(f"echo 3600000 >{THP}/khugepaged/scan_sleep_millisecs; {ALWAYS}")
        advice = advice_in(guest, pid := start_in(guest, Steps(), *command), "promote")
        before = huge_bytes(guest, pid)
        again = start_in(guest, steps_of(advice, "glibc"), *command)
        assert_huge(advice, before, huge_bytes(guest, again))
        guest.run(f"kill {again}; {steps_of(advice, 'khugepaged', first=False).script()}; sleep 3")
        assert_huge(advice, before, huge_bytes(guest, pid))


@applies("redis-always")
def test_redis_under_mode_always(remedy, words, folder):
    advice = advice_in_mode("always", remedies.redis(folder), folder)
    *libraries, server, settings = remedies.redis_command("/tmp/redis.conf")
    client = server.with_name("redis-cli")
    with guest_with(folder, server, client, libraries=libraries) as guest:
        def huge_bytes_with(steps):
            guest.put(settings, remedies.redis_settings("/tmp/socket", steps).encode())
            pid = int(guest.run(f"""{ALWAYS}; {server} {settings} >/tmp/log & echo $!
                until {client} -s /tmp/socket debug populate {remedies.REDIS_KEYS} >&2; do
                    kill -0 $!
                done""").stdout)
            found = huge_bytes(guest, pid)
            guest.run(f"{client} -s /tmp/socket shutdown")
            return found

        assert_huge(advice, huge_bytes_with(Steps()), huge_bytes_with(steps_of(advice, remedy)))


@applies("refuse,mode-madvise")
def test_harm_under_mode_always(remedy, words, folder):
    command = [workload("heap.c"), 4, "churn"]
    with guest_with(folder, command[0], machine=TO_RECORD) as guest:
        guest.run(ALWAYS)
        advice = advice_in(guest, start_in(guest, Steps(), *command), "demote")
        assert advice["gain_percent"][0] > 0
        steps_of(advice, "prctl-off")  # which the host applies, since it has Python
        for name in remedy.split(","):
            pid = start_in(guest, steps_of(advice, name, first=False), *command)
            assert not huge_bytes(guest, pid)
            guest.run(f"kill {pid}")


def prefixed_jemalloc(prefix):
    """As Rust's tikv-jemalloc-sys and Redis configure it, to link it statically."""
    def build(into):
        Archive(stock.SUITE).unpack_source(into / "source", "jemalloc")
        run("./configure", f"--with-jemalloc-prefix={prefix}", "--disable-cxx", "CFLAGS=-O0",
            *([f"--with-private-namespace={prefix}"] if prefix == "_rjem_" else []),
            cwd=into / "source")
        run("env", "MAKEFLAGS=", "make", "lib/libjemalloc_pic.a", cwd=into / "source")

    library = cached(f"jemalloc-{prefix}", build) / "source/lib/libjemalloc_pic.a"
    renames = [f"-D{name}={prefix}{name}" for name in ("malloc", "calloc", "free")]
    return workload("heap.c", *renames, str(library), "-lm")


def heap_on(remedy, words, **env):
    prefix = {"je": "je_", "rjem": "_rjem_"}.get(remedy.split("-")[0])
    if prefix:
        return program(prefixed_jemalloc(prefix), 64, *words, env=env)
    return program(workload("heap.c"), 64, *words, env={**env, "LD_PRELOAD": allocator("jemalloc")})


@applies("je-prefix small", "rjem-prefix small")
def test_an_allocator_that_is_built_here(remedy, words, folder):
    restart_with(remedy, heap_on(remedy, words), folder)


@applies("jemalloc-purges", "je-prefix-purges", "rjem-prefix-purges")
def test_purges_no_longer_split_huge_pages(remedy, words, folder):
    seconds = 15  # jemalloc purges within ten
    start = heap_on(remedy, ["small", "purge", *words],
                    **{f"{prefix}MALLOC_CONF": "thp:always" for prefix in ("", "JE_", "_RJEM_")})
    with start(Steps()) as process:
        pgbpf("-q", "-p", process.pid, "-d", seconds, "-o", folder / "purges.pgbpf")
        before = huge_bytes_of(process.pid)
    result = pgbpf_json("advise", folder / "purges.pgbpf")
    assert result["advice"], str(result["services"])
    with start(steps_of(result["advice"][0], remedy)) as process:
        time.sleep(seconds)
        assert_huge(result["advice"][0], before, huge_bytes_of(process.pid))


@needs_collapse
@applies("promote private")
def test_with_several_inputs_the_command_records_anew(remedy, words, folder):
    with running(workload("heap.c"), 64, *words) as process:
        inputs = [record(process, folder / f"{name}.pgbpf") for name in "ab"]
        [advice] = pgbpf_json("advise", *inputs)["advice"]
        type_in(steps_of(advice, remedy, first=False), folder)
        assert_huge(advice, 0, huge_bytes_of(process.pid))
