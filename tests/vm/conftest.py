"""Boots each kernel in turn, and runs every test on it."""
import shutil

import pytest

from guest import BOARDS, TWO_CPUS, TWO_NODES, Guest
from image import write_initramfs
from kernels import KERNELS, chosen


def pytest_addoption(parser):
    parser.addoption("--kernel", action="append", choices=list(KERNELS),
                     help="a kernel to boot; by default all")


def pytest_generate_tests(metafunc):
    if "kernel" in metafunc.fixturenames:
        metafunc.parametrize("kernel", chosen(metafunc.config.option.kernel),
                             indirect=True, scope="session")


@pytest.fixture(scope="session")
def kernel(request):
    return KERNELS[request.param]


@pytest.fixture(scope="session")
def initramfs(kernel, tmp_path_factory):
    if not shutil.which(BOARDS[kernel.architecture].qemu):
        pytest.fail(f"QEMU is missing: run `sudo tools/bootstrap --install-only vm {kernel.name}`")
    path = tmp_path_factory.mktemp("guest") / "initramfs"
    write_initramfs(kernel, path)
    yield path
    path.unlink()


@pytest.fixture(scope="session")
def guest(kernel, initramfs):
    with Guest(kernel, initramfs, TWO_NODES) as booted:
        yield booted


@pytest.fixture(scope="session")
def ram_disk(guest):
    """/dev/ram0, whose driver is a module. It stays loaded, since the guest is shared."""
    if not guest.has("/brd.ko"):
        pytest.skip("this kernel has no RAM disk module")
    guest.run("insmod /brd.ko rd_nr=1 rd_size=16384")


@pytest.fixture(scope="session")
def swap(guest, ram_disk):
    guest.run("mkswap /dev/ram0\nswapon /dev/ram0")


@pytest.fixture
def own_guest(kernel, initramfs):
    """For a change that cannot be undone."""
    with Guest(kernel, initramfs, TWO_NODES) as booted:
        yield booted


@pytest.fixture
def two_cpus(kernel, initramfs):
    with Guest(kernel, initramfs, TWO_CPUS) as booted:
        yield booted
