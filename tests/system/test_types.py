"""Types that only a real run can show, and type graphs that are hostile."""
import os
import platform
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import pgbpf_json, samples, workload
from shapes import build, list_accesses

TIMER = ("--source", "timer", "-F", 3999)


def test_the_data_address_names_a_global_that_the_code_does_not():
    rows = pgbpf_json("record", *TIMER, "--where", "symbol=add_through_void", "--sort",
                      "op,type,field,variable", "--", workload("untyped_global.c"))["rows"]
    accesses = [row for row in rows if row["op"] in ("load", "store", "rmw")]
    named = samples(accesses, type="struct ledger", field="total", variable="ledger")
    assert named >= max(20, 0.9 * samples(accesses)), rows


def test_via_tells_two_buffers_apart_also_from_the_cache(tmp_path):
    program = workload("two_buffers.c")
    for _ in range(2):
        rows = pgbpf_json("record", *TIMER, "--where", "symbol=follow", "--sort", "type,via", "--",
                          program, env={**os.environ, "XDG_CACHE_HOME": tmp_path})["rows"]
        assert {row["via"] for row in rows if row["type"] == "uint32_t"} == {
            "struct index.heads", "struct index.chains"}, rows


@pytest.mark.sanitized
def test_the_running_kernel_has_types():
    if not Path("/sys/kernel/btf/vmlinux").exists():
        pytest.skip("this kernel has no BTF")
    rows = pgbpf_json("record", *TIMER, "-d", 2, "--where", "dso=[kernel]", "--sort",
                      "type,field,variable", "--", workload("system_calls.c"))["rows"]
    assert {"struct file", "struct task_struct"} <= {row["type"] for row in rows if row["field"]}
    if platform.machine() == "x86_64":
        assert {"current_task", "pcpu_hot"} & {row["variable"] for row in rows}


def test_a_union_of_a_billion_paths_is_typed_in_time(tmp_path):
    unions = "".join(f"union u{i + 1} {{ union u{i} a, b, c, d; }};\n" for i in range(15))
    source = tmp_path / "wide.c"
    source.write_text("union u0 { long a, b; };\n" + unions +
                      "struct top { long first; union u15 all; };\n"
                      "long shape_wide(struct top *top) { return top->first + top->all"
                      + ".a" * 16 + "; }\n")
    subprocess.run(["gcc", "-O1", "-g", "-shared", source, "-o", tmp_path / "wide"], check=True)
    first, = (access for access in list_accesses(tmp_path / "wide")["shape_wide"]
              if access["field"] == "first")
    assert first["type"] == "struct top"


def rewire(program, draw):
    """Points type references at other entries, which makes cycles, and changes sizes and places."""
    dump = subprocess.check_output(["readelf", "-SW", "--debug-dump=info", program], text=True)
    section = int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", dump)[1], 16)
    unit = dump.split("Compilation Unit @ offset ")[-1]
    start = int(unit.split(":")[0], 16)
    references = [(int(at, 16), int(target, 16) - start) for at, target in re.findall(
        r"<(\w+)> +DW_AT_type *: (?:\(\w+\) )?<0x(\w+)>", unit)]
    numbers = [int(at, 16) for at in re.findall(
        r"<(\w+)> +DW_AT_(?:byte_size|data_member_location|upper_bound|bit_size)", unit)]
    content = bytearray(program.read_bytes())
    for at, _ in draw.sample(references, len(references) // 3):
        content[section + at:section + at + 4] = draw.choice(references)[1].to_bytes(4, "little")
    for at in draw.sample(numbers, len(numbers) // 8):
        content[section + at] = draw.choice((0, 1, 3, 64, 255))
    program.write_bytes(content)


@pytest.mark.sanitized
def test_types_that_hold_themselves_do_no_harm(tmp_path):
    original = build("gcc", "-O2", "-fPIC", "-shared", "-gdwarf-4")
    sound = list_accesses(original)
    for seed in range(25):
        program = Path(shutil.copy(original, tmp_path))
        rewire(program, random.Random(seed))
        found = list_accesses(program)
        assert found != sound
        assert all(access["type"] or access["miss"]
                   for accesses in found.values() for access in accesses)
        assert found.keys() == sound.keys()
