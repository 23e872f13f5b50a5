"""Our POWER decoder against binutils, on the C library's code and on random words."""
import collections
import random
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness import BUILD

TOOLS = "powerpc64le-linux-gnu-"
LIBRARIES = Path("/usr/powerpc64le-linux-gnu/lib")
NONE = 255
Insn = collections.namedtuple("Insn",
                              "address text op written base index displacement bytes target")
ACCESS = re.compile(r"p?(l|st)(?!i$|is$|vs[lr]$|xvkq$|op$|nia$)")
SCALAR_BYTES = {"b": 1, "h": 2, "w": 4, "d": 8, "q": 16, "fs": 4, "fd": 8}
READS_ITS_FIRST = re.compile(r"p?st|mt|dcb|icb|tlb|slbi|slbmte|msg|hash|copy|paste|t[wd]|tabort")

pytestmark = pytest.mark.skipif(not shutil.which(f"{TOOLS}objdump"),
                                reason="binutils for ppc64le are not installed")


def tool(name, *arguments):
    return subprocess.check_output([TOOLS + name, *arguments], text=True)


def text_of(program, folder):
    tool("objcopy", "-O", "binary", "-j", ".text", program, folder / "code")
    return folder / "code"


def ours(code):
    with code.open() as source:
        lines = subprocess.check_output([BUILD / "tests" / "system" / "list_insns", "ppc64le"],
                                        stdin=source, text=True).splitlines()
    return [Insn(int(address), text, op, *map(int, numbers))
            for address, text, op, *numbers in (line.split("\t") for line in lines)]


def theirs(code):
    """Mnemonics and operands by address, for what objdump knows."""
    listing = tool("objdump", "-Dz", "-bbinary", "-mpowerpc:common64", "-EL", "-Mpower10,raw",
                   "--no-show-raw-insn", code)
    return {int(address, 16): (name, re.findall(r"[^,()]+", operands)) for address, name, operands
            in re.findall(r"^ *(\w+):\t(\w\S*) *(\S*)", listing, re.M)}


def distinct(code):
    """Each instruction once. Prefixed ones come first, so that none crosses 64 bytes."""
    words = iter(struct.unpack(f"<{code.stat().st_size // 4}I", code.read_bytes()))
    found = {(word, next(words)) if word >> 26 == 1 else (word,) for word in words}
    code.write_bytes(b"".join(struct.pack(f"<{len(insn)}I", *insn)
                              for insn in sorted(found, key=lambda insn: (-len(insn), insn))))
    return code


@pytest.fixture(scope="module", params=["libc.so.6", "libm.so.6"])
def library(request, tmp_path_factory):
    if not (LIBRARIES / request.param).exists():
        pytest.skip("libc6-ppc64el-cross is not installed")
    return distinct(text_of(LIBRARIES / request.param, tmp_path_factory.mktemp("library")))


@pytest.fixture(scope="module")
def random_code(tmp_path_factory):
    """Every primary and extended opcode with registers at random, and prefixed accesses."""
    bits = random.Random(1).getrandbits
    words = [word for suffix in range(64) for kind in (0, 2) for _ in range(8) for word in
             (1 << 26 | kind << 24 | bits(18), suffix << 26 | bits(26),
              1 << 26 | kind << 24 | 1 << 20 | bits(18), suffix << 26 | bits(5) << 21 | bits(16))]
    words += [primary << 26 | bits(26) for primary in range(2, 64) for _ in range(200)]
    words += [primary << 26 | bits(15) << 11 & kept | low for primary in (4, 19, 31, 59, 60, 63)
              for low in range(2048) for kept in (0x3fff800, 0x3ff0000, 0x3e0f800, 0x39ff800)]
    # The assembler refuses a bcctr that would also count down.
    words = [word for word in words if word & 0xfc8007fe != 0x4c000420]
    code = tmp_path_factory.mktemp("random") / "code"
    code.write_bytes(struct.pack(f"<{len(words)}I", *words))
    return code


def number(register):
    return int(register[1:]) if register.startswith("r") else NONE


def memory_of(address, name, operands):
    """The base, the index and the displacement."""
    if name.startswith("p") and operands[-1] == "1":
        return NONE, NONE, address + int(operands[1])
    if re.fullmatch(r"-?\d+", operands[1]) and not re.search(r"x[l.]?$|xvll?$|at$", name):
        return number(operands[2]), NONE, int(operands[1])
    base, index = number(operands[1]), NONE if re.search("xvll?$", name) else number(operands[2])
    return (index, NONE, 0) if base == NONE else (base, index, 0)


def check_meaning(insn, name, operands):
    if operands and operands[0].startswith("r") and not READS_ITS_FIRST.match(name):
        does_nothing = name in ("or", "ori") and {*operands} <= {operands[0], "0"}
        assert does_nothing or insn.written >> number(operands[0]) & 1
    if name in ("b", "bc", "bl"):
        assert insn.target in (0, int(operands[-1], 16) - (operands[-1].startswith("0xffff") << 64))
    if not (access := ACCESS.match(name)):
        assert insn.op in ("none", "prefetch") or name == "dcbz"
        return
    assert insn.op in ("stack", "rmw" if name.endswith("at") else
                       {"l": "load", "st": "store"}[access[1]])
    assert (insn.base, insn.index, insn.displacement) == memory_of(insn.address, name, operands)
    if re.search("ux?$", name):
        assert insn.written >> insn.base & 1
    if size := re.match("fs|fd|[bhwdq]", name[access.end():]):
        assert insn.bytes == SCALAR_BYTES[size[0]]


def assert_agreement(code, folder, strictly):
    """Their assembler makes the same bytes of our text, and their text means what we decoded.

    Gives their mnemonics of what we named, and of what we did not.
    """
    known, source = theirs(code), []
    insns = ours(code)
    content = code.read_bytes()
    for insn, end in zip(insns, [*(insn.address for insn in insns[1:]), len(content)]):
        is_compared = insn.address in known and (strictly or not insn.text.startswith(".long"))
        if is_compared:
            try:
                check_meaning(insn, *known[insn.address])
            except AssertionError as error:
                raise AssertionError(f"{insn} is {known[insn.address]}") from error
        source.append(re.sub(r"^(b.* )(0x\w+)$", rf"\1.+\2-{insn.address}", insn.text)
                      if is_compared else f".byte {','.join(map(str, content[insn.address:end]))}")
    (folder / "again.s").write_text("\n".join(source) + "\n")
    tool("as", "-mpower10", "-mregnames", "-o", folder / "again.o", folder / "again.s")
    again = text_of(folder / "again.o", folder).read_bytes()
    assert not [insn.text for insn in insns
                if again[insn.address:insn.address + 4] != content[insn.address:insn.address + 4]]
    assert len(again) >= len(content) and again.startswith(content)
    return ([known[insn.address][0] for insn in insns
             if insn.address in known and insn.text.startswith(".long") == is_unnamed]
            for is_unnamed in (False, True))


def test_real_code_decodes_as_objdump_reads_it(library, tmp_path):
    named, unnamed = assert_agreement(library, tmp_path, strictly=True)
    assert len(named) > 10000 and len(unnamed) < len(named) / 500, collections.Counter(unnamed)


def test_every_opcode_that_we_name_is_what_binutils_says(random_code, tmp_path):
    named, unnamed = assert_agreement(random_code, tmp_path, strictly=False)
    assert len(set(named)) > 800
    # Little-endian code may not use the string and multiple forms, and pairs of floats are decimal.
    assert set(filter(ACCESS.match, unnamed)) - set(named) <= {
        "lmw", "stmw", "lswi", "lswx", "stswi", "stswx", "lfdp", "lfdpx", "stfdp", "stfdpx"}
