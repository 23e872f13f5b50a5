"""A QEMU guest that runs shell commands for the tests, which stay on the host."""
import base64
import collections
import json
import os
import select
import signal
import subprocess
import time
from dataclasses import dataclass

Board = collections.namedtuple("Board", "qemu machine cpu console")

TIMEOUT_SECONDS = 600
ARRIVED_DAMAGED = -1
SEND_ATTEMPTS = 3
BOARDS = {
    "amd64": Board("qemu-system-x86_64", "q35", "max,erms=off", "ttyS0"),
    "arm64": Board("qemu-system-aarch64", "virt,gic-version=3", "max,pauth-impdef=on", "ttyAMA0"),
    "ppc64el": Board("qemu-system-ppc64", "pseries,x-vof=on,cap-hpt-max-page-size=16M", "power10",
                     "hvc0"),
}
# Without -icount, an interrupt lands only on the first instruction of a translated block. With it,
# a second CPU never starts.
TWO_NODES = """-accel tcg,thread=single -icount shift=2,sleep=off -smp 1 -m 4608M
    -object memory-backend-ram,id=near,size=4G -numa node,memdev=near,cpus=0
    -object memory-backend-ram,id=far,size=512M -numa node,memdev=far"""
TWO_CPUS = "-accel tcg,thread=single -smp 2 -m 1G"
NO_DEVICES = "-nodefaults -nic none -display none -serial stdio -no-reboot"


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str


class Guest:
    def __init__(self, kernel, initramfs, machine):
        qemu, board, cpu, console = BOARDS[kernel.architecture]
        self.kernel = kernel
        self.console = b""
        self.qemu = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", qemu, "-M", board,
             "-cpu", cpu + kernel.cpu_options, *f"{machine} {NO_DEVICES}".split(),
             "-kernel", kernel.fetch() / "vmlinuz", "-initrd", initramfs,
             "-append", f"console={console} loglevel=1 panic=-1 cryptomgr.notests "
                        "transparent_hugepage=madvise hugepagesz=1G hugepages=1"
                        + " disable_radix" * kernel.is_hashed],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def __enter__(self):
        self._read_result()
        return self

    def __exit__(self, *_):
        self.qemu.kill()
        self.qemu.communicate()

    def _read_line(self, deadline):
        while b"\n" not in self.console:
            ready = select.select([self.qemu.stdout], [], [], max(0, deadline - time.monotonic()))
            more = os.read(self.qemu.stdout.fileno(), 1 << 16) if ready[0] else b""
            if not more:
                self.qemu.kill()
                raise RuntimeError(f"the guest {'ended' if ready[0] else 'hangs'}")
            self.console += more
        line, self.console = self.console.split(b"\n", 1)
        return line.decode(errors="replace").rstrip("\r")

    def _read_result(self):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while "@@ " not in (line := self._read_line(deadline)):
            print(line)
        self.qemu.send_signal(signal.SIGSTOP)  # an idle guest would race through its timers
        status, *outputs = line.split("@@ ")[1].split(" ")
        return Result(int(status), *(base64.b64decode(output).decode() for output in outputs))

    def _send(self, line):
        self.qemu.send_signal(signal.SIGCONT)
        self.qemu.stdin.write(line + b"\n")
        self.qemu.stdin.flush()
        return self._read_result()

    def _deliver(self, script):
        command = base64.b64encode(script.encode())
        for _ in range(SEND_ATTEMPTS):
            result = self._send(b"%d %s" % (len(command), command))
            if result.status != ARRIVED_DAMAGED:
                return result
        raise RuntimeError("the guest's serial line keeps dropping bytes")

    def run(self, script, status=0):
        """Runs a script under `sh -e`, and checks its exit status unless that is None."""
        result = self._deliver(script)
        assert status in (None, result.status), f"{script}\n{result.stdout[:500]}\n{result.stderr}"
        return result

    def json(self, script):
        return json.loads(self.run(script).stdout)

    def has(self, path):
        return self.run(f"test -e {path}", status=None).status == 0

    def get(self, path):
        return base64.b64decode(self.run(f"base64 {path}").stdout)

    def put(self, path, content):
        self.run(f"base64 -d >{path} <<END\n{base64.encodebytes(content).decode()}END")
