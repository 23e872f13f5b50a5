"""Access shapes with planted answers, typed instruction by instruction in many kinds of build."""
import re
import shutil
import subprocess

import pytest

from harness import WORKLOADS
from shapes import ARM64, FRAME_REGISTERS, PPC64, build, judge, list_accesses, planted

LEVELS = ("-O0", "-O2", "-O3")
PPC64_GCC = "powerpc64le-linux-gnu-gcc"
BUILDS = [
    *((compiler, level) for compiler in ("gcc", "clang", "g++", "clang++") for level in LEVELS),
    ("gcc", "-O2", "-fno-pie", "-no-pie"),
    ("gcc", "-O2", "-fPIC", "-shared"),
    ("clang", "-O2", "-fPIC", "-shared"),
    ("gcc", "-O2", "-fPIC", "-shared", "-ftls-model=initial-exec"),
    ("gcc", "-O2", "-fno-omit-frame-pointer", "-fstack-protector-all", "-gdwarf-4"),
    ("clang", "-O2", "-fno-omit-frame-pointer", "-gdwarf-4"),
    ("gcc", "-O2", "-flto"),
    ("gcc", "-O2", "-gsplit-dwarf"),
    ("g++", "-O2", "-fdebug-types-section"),
    *(("clang", level, *ARM64) for level in LEVELS),
    *(("clang", level, *PPC64) for level in LEVELS),
    ("clang", "-O2", "-mcpu=power10", *PPC64),
    (PPC64_GCC, "-O2"),
    (PPC64_GCC, "-O2", "-fPIC", "-shared"),
    (PPC64_GCC.replace("gcc", "g++"), "-O2"),
    ("rustc", "-Copt-level=0"),
    ("rustc", "-Copt-level=3"),
    ("gfortran", "-O0"),
    ("gfortran", "-O2"),
    ("go",),
    ("go", "-gcflags=-N -l"),
    ("go", "GOARCH=ppc64le"),
]


def need(compiler, *flags):
    for tool in (compiler, *(["ld.lld"] if "-fuse-ld=lld" in flags else [])):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


def built(compiler, *flags):
    need(compiler, *flags)
    return build(compiler, *flags)


@pytest.mark.sanitized
@pytest.mark.parametrize("command", BUILDS, ids=lambda command: " ".join(command[:3]))
def test_nearly_all_right_and_none_wrong(command):
    plants = planted(command[0])
    accesses = list_accesses(built(*command))
    # A library's accessor that is called, and not inlined, hides where its result came from.
    verdict = judge(plants, accesses, needs_via=command[1:2] != ("-Copt-level=0",)
                    and not (command[0].endswith("++") and "-O0" in command))
    assert plants.keys() == accesses.keys() and plants
    assert verdict.wrong == []
    assert verdict.found >= 0.95 * (verdict.found + len(verdict.missing)), verdict.missing


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_btf_alone_gives_no_wrong_container_and_no_page_for_its_contents(compiler, tmp_path):
    need("pahole")
    program, btf = built(compiler, "-O2"), tmp_path / "btf"
    subprocess.run(["pahole", f"--btf_encode_detached={btf}", program], check=True)
    accesses = list_accesses(program, btf=btf)
    verdict = judge(planted(compiler, "kernel.c"), accesses)
    assert (verdict.wrong, verdict.missing) == ([], [])
    for shape in "with_a_rival", "that_is_the_rival", "tested_by_a_byte":
        assert {access["miss"] for access in accesses[f"shape_container_{shape}"]
                if access["base"] not in FRAME_REGISTERS} == {"outside-type"}


def test_fortran_arrays_with_no_location_are_named_unless_they_look_alike():
    accesses = list_accesses(built("gfortran", "-O2", "-fno-var-tracking"))
    assert any("allocated at" in access["explanation"] for access in accesses["shape_own_arrays"])
    named = {(access["type"], access["variable"]) for access in accesses["shape_own_arrays"]}
    assert {("struct atom", "atoms"), ("integer(kind=4)", "picks"),
            ("real(kind=8)", "weights")} <= named
    assert not any(access["variable"] in ("atoms", "grid") or access["type"] == "struct atom"
                   for access in accesses["shape_arrays_alike"])


def test_go_clears_a_result_under_its_type():
    cleared = [access["type"] for access in list_accesses(built("go"))["shape_deferred"]
               if access["base"] in FRAME_REGISTERS
               and re.match(r"\S+  (mov qword .*, 0x0|str xzr.*)\n", access["explanation"])]
    assert "int64" in cleared


def test_go_calls_that_share_a_stack_slot_do_not_share_its_type():
    accesses = list_accesses(built("go"))["shape_stack_arguments"]
    in_frame = [access for access in accesses if access["base"] in FRAME_REGISTERS]
    constants = [access for access in in_frame if re.match(r".*, 0x2[9a]\n", access["explanation"])]
    assert "*main.node" in {access["type"] for access in in_frame}
    assert {access["type"] for access in constants} <= {None, "int64"}


def test_go_assembly_says_that_it_has_no_debug_info():
    accesses, = list_accesses(built("go"), r"runtime\.memmov").values()
    assert {access["miss"] for access in accesses} - {None} == {"no-debug-info"}


def test_the_judge_rejects_answers_meant_for_other_shapes():
    accesses = list_accesses(built("gcc", "-O2"))
    plants = planted("gcc")
    names = list(plants)
    verdict = judge(plants, {name: accesses[other]
                             for name, other in zip(names, names[7:] + names[:7])})
    assert len(verdict.wrong) > len(names) / 2
    assert len(verdict.missing) > verdict.found


def layouts_in(program):
    return {(access["type"], access["layout"]["hash"]): access["layout"]
            for accesses in list_accesses(program).values()
            for access in accesses if "layout" in access}


def test_two_types_with_one_name_stay_apart():
    twins = [layout for (name, _), layout in layouts_in(built("gcc", "-O2")).items()
             if name == "struct twin"]
    assert sorted(twin["members"][0][0] for twin in twins) == ["left", "up"]


def test_one_type_has_one_hash_from_any_compiler():
    gcc, clang = ({key for key, layout in layouts_in(built(compiler, "-O2")).items()
                   if layout["members"]} for compiler in ("gcc", "clang"))
    assert len(gcc & clang) >= 15
    assert {name for name, _ in gcc} & {name for name, _ in clang} == {n for n, _ in gcc & clang}


def pahole_layout(program, name):
    """The size, and the direct members as {name: (first bit, bytes or None, bits)}."""
    text = subprocess.check_output(["pahole", "-C", name, program], text=True)
    members = {}
    for line in re.findall(r"^\t[^\t/].*;.*\*/$", text, re.M):
        match = re.search(r"(\w+)(?:\)\(.*\))?(?:\[\d*\])*(?::(\d+))?;"
                          r" +/\* +(\d+)(?:: ?(\d+))? +(\d+)", line)
        member, bits, offset, bit, size = match.groups()
        members[member] = (int(offset) * 8 + int(bit or 0), None if bits else int(size),
                           int(bits or 0))
    return int(re.search(r"/\* size: (\d+)", text)[1]), members


@pytest.mark.parametrize("command", [("gcc", "-O2"), ("clang", "-O2"), ("gcc", "-O2", "-gdwarf-4")],
                         ids=" ".join)
def test_layouts_agree_with_pahole(command):
    if not shutil.which("pahole"):
        pytest.skip("pahole is not installed")
    program = built(*command)
    structs = {name.removeprefix("struct "): layout
               for (name, _), layout in layouts_in(program).items()
               if name.startswith("struct ") and layout["members"] and name != "struct twin"}
    assert {"flags", "table", "packet", "tagged"} <= structs.keys()
    for name, layout in structs.items():
        ours = {path.replace("[]", ""): (offset * 8 + bit, None if bits else size, bits)
                for path, offset, size, depth, bit, bits in layout["members"] if not depth}
        assert (layout["bytes"], ours) == pahole_layout(program, name), name


@pytest.mark.parametrize("shape, reason", [
    ("shape_cast_with_no_trace", "void-pointer"),
    ("shape_container_or_neighbour", "outside-type"),
    ("shape_payload", "outside-type"),
    ("shape_container_read_in_part", "outside-type"),
])
def test_an_unknown_has_its_reason(shape, reason):
    accesses = list_accesses(built("gcc", "-O2"))[shape]
    assert {access["miss"] for access in accesses} - {None} == {reason}


def test_a_call_through_the_got_reads_a_pointer_to_a_function():
    accesses = list_accesses(built("gcc", "-O2", "-fPIC", "-shared", "-fno-plt"))
    assert [access["type"] for access in accesses["shape_call_result"]] == ["void (*)()",
                                                                            "struct order"]


def test_a_build_with_no_debug_info_says_so():
    accesses = list_accesses(built("gcc", "-O2", "-g0"))
    assert {access["miss"] for found in accesses.values() for access in found} == {"no-debug-info"}


def test_the_explanation_follows_the_loads_back():
    last = list_accesses(built("gcc", "-O2"))["shape_chain"][-1]
    steps = re.findall(r"accesses (.*) at offset (\d+)", last["explanation"])
    assert steps == [("account_t", "16"), ("struct order", "16"), ("struct node", "16"),
                     ("struct node", "8")]
    assert last["explanation"].endswith(
        "Type: account_t, offset 16, field balance, via struct order.owner.\n")


@pytest.mark.parametrize("function, fields", [("hash_map_lookup", {"__0", "__1.qty"}),
                                              ("hash_map_walk", {"__1.qty"})])
def test_the_buckets_of_a_rust_hash_map(function, fields):
    accesses = list_accesses(built("rustc", "-Copt-level=3"), "hash_map_")[function]
    buckets = [access for access in accesses if access["type"] == "(u32, shapes::Order)"]
    assert {access["field"] for access in buckets} == fields
    assert {access["via"] for access in buckets} == {"struct shapes::Market.by_id"}
    control_bytes = [access for access in accesses if "xmm" in access["explanation"].split("\n")[0]
                     and access["via"] == "struct shapes::Market.by_id"]
    assert {access["type"] for access in control_bytes} == {"u8"}


@pytest.mark.parametrize("command", [
    ("gcc", "-flto", "-static"),
    ("gcc", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"),
    ("clang", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"),
    ("clang++", "-xc++", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"),
], ids=" ".join)
def test_folded_functions_get_no_type_but_an_alias_does(command, tmp_path):
    need(*command)
    subprocess.run([*command, "-O2", "-g", WORKLOADS / "twins.c", "-o", tmp_path / "twins"],
                   check=True)
    twins, = list_accesses(tmp_path / "twins", r"\w*weigh_").values()
    assert {(access["type"], access["miss"]) for access in twins
            if access["variable"] != "weighings"} == {(None, "folded")}
    assert "weighings" in {access["variable"] for access in twins}
    aliased, = list_accesses(tmp_path / "twins", "count_").values()
    assert {access["type"] for access in aliased} == {"struct crate"}


@pytest.mark.parametrize("level", ["-O2", "-O3"])
def test_a_prototype_is_not_believed_where_lto_changed_the_arguments(level, tmp_path):
    need("clang", "-fuse-ld=lld")
    subprocess.run(["clang", level, "-g", "-flto", "-fuse-ld=lld", WORKLOADS / "promoted.c",
                    "-o", tmp_path / "promoted"], check=True)
    accesses = list_accesses(tmp_path / "promoted", "weigh_")
    assert {access["type"] for access in accesses["weigh_after_unused"]} == {"struct bale"}
    # The barn itself is read only if the argument was left alone, and then a bale is too.
    assert [access["type"] for access in accesses["weigh_promoted"]] in (
        [None], ["struct bale"], ["struct barn", "struct bale"])


def test_go_map_values_and_asserted_interfaces_have_their_types():
    accesses = list_accesses(built("go"))
    for shape in "map_of_pointers", "map_of_structs", "assertion":
        assert "struct main.order" in {access["type"] for access in accesses[f"shape_{shape}"]}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_downcast_heeds_the_classes_that_other_units_define(compiler, tmp_path):
    need(compiler)
    start = [compiler, "-O2", "-g", WORKLOADS / "heirs.cc"]
    subprocess.run([*start, "-DELSEWHERE", "-c", "-o", tmp_path / "elsewhere.o"], check=True)
    subprocess.run([*start, tmp_path / "elsewhere.o", "-o", tmp_path / "heirs"], check=True)
    assert {name: (access["type"], access["field"])
            for name, (access,) in list_accesses(tmp_path / "heirs", "cast_").items()} == {
        "cast_with_a_rival": (None, None), "cast_of_a_plain_class": (None, None),
        "cast_with_no_rival": ("struct Dog", "fleas"), "cast_into_padding": ("struct Cat", "mood")}


def test_a_table_that_is_never_in_a_register_has_the_type_of_its_variable():
    accesses = list_accesses(built("gcc", "-O2"))["shape_table_added_from_memory"]
    assert [(access["type"], access["field"]) for access in accesses[-2:]] == [
        ("struct pigeonhole", "last"), ("struct letter", "pages")]
