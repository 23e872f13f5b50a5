"""The Debian kernels that guests boot."""
import lzma
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from tools.debian_archive import Archive, Unavailable, cached, run

KIB = 1 << 10
UNSIGNED_MODULE = 1 << 13
HASHED = "-hash"


@dataclass(frozen=True)
class Kernel:
    name: str
    architecture: str
    suite: str
    flavour: str
    page_size: int = 4 * KIB
    fills_page_sizes: bool = True  # in the sample that BPF sees
    has: tuple = ()  # kinds of page that the tests must find, beside base, THP and hugetlb
    cpu_options: str = ""
    btf_has_static_functions: bool = True
    taint: int = 0  # that loading its RAM disk driver brings
    is_hashed: bool = False  # booted with POWER's hash MMU

    @property
    def huge_bytes(self):
        if self.architecture == "ppc64el":
            return (16 if self.is_hashed else 2) << 20
        return self.page_size ** 2 // 8

    @property
    def has_thp(self):
        return not (self.is_hashed and self.page_size == 4 * KIB)

    def fetch(self):
        """A folder with the image, as vmlinuz, and the RAM disk driver, as brd.ko."""
        return cached(f"kernel-{self.name.removesuffix(HASHED)}", self._unpack)

    def _packages(self, archive):
        image, = (name for name in archive.depends(f"linux-image-{self.flavour}")
                  if name.startswith("linux-image-"))
        parts = [name for name in archive.depends(image)
                 if name.startswith(("linux-binary-", "linux-modules-"))]
        return parts or [image]

    def _unpack(self, folder):
        archive, tree = Archive(self.suite, self.architecture), folder / "tree"
        archive.unpack(tree, *self._packages(archive))
        image = next(path for path in tree.rglob("vmlinuz*") if not path.is_symlink())
        image.rename(folder / "vmlinuz")
        module = next(tree.rglob("brd.ko*"))
        content = module.read_bytes()
        (folder / "brd.ko").write_bytes(
            lzma.decompress(content) if module.suffix == ".xz" else content)
        shutil.rmtree(tree)


class BuiltKernel(Kernel):
    """One that Debian does not ship, built from its source with FLAVOUR.config."""

    def _unpack(self, folder):
        if not all(map(shutil.which, ("bc", "bison", "flex", "pahole", "llvm-strip"))):
            raise Unavailable("the tools that build a kernel are missing: run "
                              f"`sudo tools/bootstrap --install-only vm {self.name}`")
        archive, source = Archive(self.suite), folder / "source"
        archive.unpack(source, archive.depends("linux-source")[0])
        run("tar", "--strip-components=1", "-xf", next(source.glob("usr/src/linux-source-*.tar.*")),
            cwd=source)
        make = ["env", "MAKEFLAGS=", "make", f"-j{os.cpu_count()}", f"ARCH={self.architecture}",
                "LLVM=1", "CC=clang"]
        config = Path(__file__).with_name(f"{self.flavour}.config")
        run(*make, f"KCONFIG_ALLCONFIG={config}", "allnoconfig", cwd=source)
        run(*make, "Image", "modules", cwd=source)
        (source / f"arch/{self.architecture}/boot/Image").rename(folder / "vmlinuz")
        run("llvm-strip", "--strip-debug", source / "drivers/block/brd.ko", "-o", folder / "brd.ko")
        shutil.rmtree(source)


KERNELS = {kernel.name: kernel for kernel in [
    Kernel("amd64-5.10", "amd64", "bullseye", "amd64", fills_page_sizes=False),
    Kernel("amd64-6.1", "amd64", "bookworm", "amd64", fills_page_sizes=False,
           cpu_options=",la57=off"),
    Kernel("amd64-6.12", "amd64", "trixie", "amd64", has=("mthp", "high")),
    Kernel("amd64-newest", "amd64", "sid", "amd64", has=("mthp", "high")),
    Kernel("arm64-5.10", "arm64", "bullseye", "arm64", fills_page_sizes=False,
           btf_has_static_functions=False),
    Kernel("arm64-6.1", "arm64", "bookworm", "arm64", fills_page_sizes=False),
    Kernel("arm64-6.12", "arm64", "trixie", "arm64", has=("mthp",)),
    Kernel("arm64-6.12-16k", "arm64", "trixie", "arm64-16k", page_size=16 * KIB, has=("mthp",)),
    BuiltKernel("arm64-6.12-64k", "arm64", "trixie", "arm64-64k", page_size=64 * KIB,
                has=("mthp", "high"), taint=UNSIGNED_MODULE),
    *(Kernel(f"ppc64el-{size}k{HASHED * is_hashed}", "ppc64el", "sid", flavour,
             page_size=size * KIB, is_hashed=is_hashed,
             has=() if is_hashed and size == 4 else ("mthp",))
      for size, flavour in [(64, "powerpc64le-64k"), (4, "powerpc64le")]
      for is_hashed in (False, True)),
]}


def chosen(names):
    """A POWER kernel is booted with each of its MMUs."""
    return [name for name in KERNELS if not names or {name, name.removesuffix(HASHED)} & {*names}]
