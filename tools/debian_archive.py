"""Fetches packages of any Debian suite and architecture, and installs none of them.

apt runs with private lists, sources and cache. All is kept under $PGBPF_DOWNLOADS (by default
build/downloads), which is safe to delete.
"""
import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DOWNLOADS = Path(os.environ.get("PGBPF_DOWNLOADS", ROOT / "build" / "downloads")).resolve()
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


class Unavailable(Exception):
    """Something could not be fetched or built; the message says why."""


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """The output of a command that has to succeed."""
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace",
                            env={**os.environ, "LC_ALL": "C"})
    if result.returncode:
        raise Unavailable(f"{command[0]} failed:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")
    return result.stdout


@contextlib.contextmanager
def locked(name: str) -> Iterator[None]:
    DOWNLOADS.mkdir(parents=True, exist_ok=True)
    with open(DOWNLOADS / f".{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The folder DOWNLOADS/NAME, which `make` fills unless an earlier call completed it."""
    folder = DOWNLOADS / name
    complete = folder / ".complete"
    with locked(name):
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            complete.touch()
    return folder


def mirror() -> str:
    """$PGBPF_DEBIAN_MIRROR, or else the Debian mirror in this machine's apt configuration."""
    configured = os.environ.get("PGBPF_DEBIAN_MIRROR", "").split() or run(
        "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not configured or not KEYRING.exists():
        raise Unavailable("apt knows no Debian mirror: run `apt-get update`. On Ubuntu, install "
                          "debian-archive-keyring and set PGBPF_DEBIAN_MIRROR")
    return configured[0]


class Archive:
    """The main component of one suite, for one architecture (by default this machine's)."""

    def __init__(self, suite: str, architecture: str | None = None) -> None:
        self.suite = suite
        self.architecture = architecture or run("dpkg", "--print-architecture").strip()
        self.name = f"apt-{suite}-{self.architecture}"
        self.state = DOWNLOADS / self.name

    def depends(self, package: str) -> list[str]:
        """What a package needs directly, such as the kernel behind a metapackage."""
        lines = self._apt("apt-cache", "depends", "--important", package).splitlines()
        return [line.split()[-1] for line in lines if "Depends: " in line and "<" not in line]

    def unpack(self, into: Path, *packages: str, with_depends: bool = False,
               without: str = "") -> None:
        """Unpacks binary packages into a folder, but for one. Their scripts do not run."""
        with tempfile.TemporaryDirectory(dir=into.parent) as name:
            debs = Path(name)
            if with_depends:
                (debs / "partial").mkdir()
                self._apt("apt-get", "-o", f"Dir::Cache::Archives={debs}", "install", "--yes",
                          "--download-only", "--no-install-recommends", *packages)
            else:
                self._apt("apt-get", "download", *packages, cwd=debs)
            for deb in sorted(debs.glob("*.deb")):
                if not deb.name.startswith(f"{without}_"):
                    run("dpkg-deb", "--extract", deb, into)

    def unpack_file(self, to: Path, package: str, member: str) -> None:
        """Unpacks one file, such as "./usr/bin/perf", and spares the disk the rest."""
        with tempfile.TemporaryDirectory(dir=to.parent) as name:
            self._apt("apt-get", "download", package, cwd=Path(name))
            run("sh", "-c", 'dpkg-deb --fsys-tarfile ./*.deb | tar -x --occurrence "$0"', member,
                cwd=Path(name))
            Path(name, member).rename(to)

    def unpack_source(self, into: Path, package: str) -> None:
        """Unpacks a source package, with Debian's patches, as a folder that does not exist yet."""
        with tempfile.TemporaryDirectory(dir=into.parent) as name:
            self._apt("apt-get", "source", "--download-only", package, cwd=Path(name))
            run("dpkg-source", "--no-copy", "--extract", next(Path(name).glob("*.dsc")), into)

    def _apt(self, *command: str, cwd: Path | None = None) -> str:
        cached(self.name, self._fetch_lists)
        with locked(self.name):
            try:
                return self._run(*command, cwd=cwd)
            except Unavailable:  # kept lists may name versions that the mirror has dropped
                self._run("apt-get", "update", "--error-on=any")
                return self._run(*command, cwd=cwd)

    def _fetch_lists(self, state: Path) -> None:
        for folder in "lists/partial", "cache/archives/partial", "empty":
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        source = f"[signed-by={KEYRING}] {mirror()} {self.suite} main\n"
        (state / "sources.list").write_text(f"deb {source}deb-src {source}")
        self._run("apt-get", "update", "--error-on=any")

    def _run(self, tool: str, *arguments: str, cwd: Path | None = None) -> str:
        settings = {
            "Dir::State::Lists": self.state / "lists",
            "Dir::State::Status": self.state / "status",
            "Dir::State::extended_states": self.state / "extended_states",
            "Dir::Cache": self.state / "cache",
            "Dir::Cache::pkgcache": self.state / "cache" / "pkgcache.bin",
            "Dir::Etc::SourceList": self.state / "sources.list",
            "Dir::Etc::SourceParts": self.state / "empty",
            "Dir::Etc::PreferencesParts": self.state / "empty",
            "APT::Architecture": self.architecture,
            "APT::Architectures": self.architecture,
            "Acquire::Languages": "none",
        }
        return run(tool, *(f"-o{key}={value}" for key, value in settings.items()), *arguments,
                   cwd=cwd)
