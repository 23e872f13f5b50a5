"""`pgbpf type` and `own_srcline` on real runs: the user's own types and lines, and sound advice."""
import re
import shutil
import subprocess

import pytest

from harness import WORKLOADS, pgbpf, pgbpf_json, samples, workload
from snapshots import ORDER, edit_snapshot, write_snapshot


def record(folder, program):
    """The loops run for a fixed CPU time, so a busy machine gives as many samples."""
    pgbpf("record", "--source", "timer", "-F", 3999, "-o", folder / "run.pgbpf", "--", program)
    return folder / "run.pgbpf"


@pytest.fixture(scope="module", params=["gcc", "clang"])
def hot_paths(request, tmp_path_factory):
    return record(tmp_path_factory.mktemp("paths"), workload("hot_paths.c", compiler=request.param))


@pytest.fixture(scope="module", params=["g++", "clang++"])
def containers(request, tmp_path_factory):
    return record(tmp_path_factory.mktemp("held"), workload("held.cc", compiler=request.param))


@pytest.fixture(scope="module")
def rust(tmp_path_factory):
    if not shutil.which("rustc"):
        pytest.skip("needs rustc")
    folder = tmp_path_factory.mktemp("rust")
    subprocess.run(["rustc", "-O", "-g", WORKLOADS / "held.rs", "-o", folder / "held"], check=True)
    return record(folder, folder / "held")


def layout_of(name, *arguments):
    [layout] = pgbpf_json("type", name, *arguments)["types"]
    layout["by_name"] = {field["field"]: field for field in layout["fields"]}
    return layout


def advised(name, snapshot):
    regroup = layout_of(name, snapshot)["regroup"]
    return regroup and sorted(regroup["fields"])


def test_advice_has_all_the_fields_of_a_path_and_no_others(hot_paths):
    assert advised("trade", hot_paths) == ["broker", "flags", "id", "lots", "price", "state"]
    assert advised("quote", hot_paths) is None


def test_a_librarys_struct_moves_whole(hot_paths):
    assert advised("session", hot_paths) == ["since", "user"]


def test_a_struct_adds_up_over_those_that_embed_it(hot_paths):
    point = layout_of("point", hot_paths)
    rows = pgbpf_json("report", hot_paths, "--sort", "type,field")["rows"]
    parts = [samples(rows, type="struct sprite", field="at.y"),
             samples(rows, type="struct path", field="corners[].y"),
             samples(rows, type="struct point", field="x")]
    assert min(parts) >= 20 and point["size"] == 16, rows
    assert [point["by_name"][name]["samples"] for name in "yx"] == [parts[0] + parts[1], parts[2]]
    holders = {(holder["type"], holder["field"]): holder["samples"] for holder in point["holders"]}
    assert holders == {("struct sprite", "at"): parts[0], ("struct path", "corners[]"): parts[1]}


def test_a_type_adds_up_over_its_containers(containers):
    parcel = layout_of("Parcel", containers)
    rows = pgbpf_json("report", containers, "--sort", "type,field")["rows"]
    grams = parcel["by_name"]["grams"]
    assert (grams["offset"], parcel["size"]) == (120, 128)
    assert grams["samples"] == sum(row["samples"] for row in rows
                                   if (row["field"] or "").endswith("grams"))
    assert samples(rows, type="struct Parcel", field="grams") >= 20
    for node in "_List_node<", "_Rb_tree_node<", "_Hash_node":
        assert any(node in holder["type"] for holder in parcel["holders"]), parcel["holders"]
    assert "_Rb_tree_node<…Parcel…>.second" in pgbpf("type", "Parcel", containers, "-a").stdout


def test_no_member_of_a_container_is_to_be_moved(containers):
    assert not any(node["regroup"]
                   for node in pgbpf_json("type", "_Rb_tree_node", containers)["types"])
    assert advised("Courier", containers) == ["id", "name"]


def test_two_maps_read_differently(containers):
    summary = pgbpf("report", containers, "--top", 30).stdout
    assert {"Parcel", "Courier"} <= set(re.findall(r"_Hash_node\w*<…(\w+)…>", summary)), summary


def test_a_librarys_lines_become_the_users(containers):
    lines = (WORKLOADS / "held.cc").read_text().splitlines()
    line = f"held.cc:{next(at for at, text in enumerate(lines, 1) if 'in the tree' in text)}"
    rows = pgbpf_json("report", containers, "--where", "symbol=weigh_tree", "--sort",
                      "srcline,own_srcline")["rows"]
    inlined = [row for row in rows if (row["srcline"] or "").startswith("stl_")]
    assert samples(inlined, own_srcline=line) >= max(100, 0.9 * samples(inlined)), rows
    summary = pgbpf("report", containers, "--where", "symbol=weigh_tree", "--top", 1).stdout
    assert line in summary and "stl_" not in summary


def test_a_librarys_function_has_its_callers_line(hot_paths):
    rows = pgbpf_json("report", hot_paths, "--where", "dso=libc.so.6", "--where", "caller=main",
                      "--sort", "own_srcline")["rows"]
    assert rows and all(row["own_srcline"].startswith(("hot_paths.c:", "workload.h:"))
                        for row in rows)


def test_a_reordered_struct_has_its_true_holes(rust):
    seat = layout_of("Seat", rust)
    offsets = [field["offset"] for field in seat["fields"]]
    assert offsets == sorted(offsets) and seat["fields"][0]["field"] != "taken"
    assert (seat["size"], seat["hole_bytes"], seat["padding_bytes"]) == (24, 0, 3)
    assert ("struct held::Booking", "seat") in [(holder["type"], holder["field"])
                                                for holder in seat["holders"]]


def test_rusts_own_lines(rust):
    rows = pgbpf_json("report", rust, "--where", "symbol=held::add_seats", "--sort",
                      "own_srcline")["rows"]
    assert rows and all(row["own_srcline"].startswith("held.rs:") for row in rows)


def planted(folder, members, fields, size=256, name="struct app::Item"):
    """A snapshot with 100 samples on each of `fields`, as an earlier release wrote it."""
    offsets = {member[0]: member[2] for member in members}
    rows = [dict(type=name, field=field, offset=offsets[field], samples=100) for field in fields]
    return write_snapshot(folder / "s", rows, {name: (size, members)})


def test_an_access_that_fits_two_variants_heats_neither(tmp_path):
    members = [("Text", "struct app::Text", 0, 72), ("Text.bytes[]", "u64[8]", 8, 64),
               ("Mark", "struct app::Mark", 0, 72), ("Mark.at", "u64", 64, 8)]
    rows = [dict(type="struct app::Item", field="Text|Mark", offset=64, samples=100)]
    item = layout_of("Item", write_snapshot(tmp_path / "s", rows,
                                            {"struct app::Item": (72, members)}))
    assert [field["field"] for field in item["fields"] if field["samples"]] == ["Text|Mark"]


def test_an_access_that_fits_two_bit_fields_heats_neither(tmp_path):
    members = [("kind", "unsigned int", 0, 4, 0, 4), ("coding", "unsigned int", 0, 4, 4, 4)]
    rows = [dict(type="struct Item", field="kind|coding", offset=0, samples=100)]
    item = layout_of("Item", write_snapshot(tmp_path / "s", rows, {"struct Item": (4, members)}))
    assert [field["field"] for field in item["fields"] if field["samples"]] == ["kind|coding"]


def test_the_summary_names_a_librarys_object_by_what_it_holds(tmp_path):
    rows = [dict(type="class std::_Sp_counted_base<(__gnu_cxx::_Lock_policy)2>",
                 object="std::_Sp_counted_ptr_inplace<User, std::allocator<void> >",
                 field="_M_use_count", page_size=4096, samples=100)]
    summary = pgbpf("report", write_snapshot(tmp_path / "s", rows)).stdout
    assert "<User…>._M_use_count" in summary


def test_members_come_by_offset_at_every_depth(tmp_path):
    members = [("flag", "u8", 100, 1), ("pair", "struct app::Pair", 0, 16), ("pair.a", "u8", 8, 1),
               ("pair.b", "u64", 0, 8), ("text[]", "u8[80]", 16, 80)]
    item = layout_of("Item", planted(tmp_path, members, ["flag", "pair.a"], 104))
    assert [(field["field"], field["hole_before"]) for field in item["fields"]] == [
        ("pair", 0), ("pair.b", 0), ("pair.a", 0), ("text[]", 0), ("flag", 4)]
    assert "#[repr(C)]" in item["regroup"]["advice"]


@pytest.mark.parametrize("holder, inner", [
    ("union pthread_mutex_t", "__data"), ("class std::atomic<long>", "_M_i"),
    ("struct sync.Mutex", "state"), ("struct alloc::vec::Vec<u8>", "len"), ("[]int", "len")])
def test_a_librarys_members_stay_together(tmp_path, holder, inner):
    members = [("id", "long", 0, 8), ("part", holder, 128, 24), (f"part.{inner}", "long", 136, 8)]
    assert advised("Item", planted(tmp_path, members, ["id", f"part.{inner}"])) == ["id", "part"]


def test_the_vtable_pointer_stays_where_it_is(tmp_path):
    members = [("_vptr", "vtable entry *", 0, 8), ("side", "long", 128, 8)]
    regroup = layout_of("Item", planted(tmp_path, members, ["_vptr", "side"]))["regroup"]
    assert regroup["fields"] == ["side"] and "Move side next to _vptr" in regroup["advice"]


@pytest.mark.parametrize("locality, earns", [(0, True), (1, False), (2, True), (3, True),
                                             (4, False)],
                         ids=["unknown", "cached", "stream", "scattered", "contended"])
def test_only_waiting_for_memory_earns_advice(tmp_path, locality, earns):
    path = planted(tmp_path, ORDER[1], ["qty", "box.high"], ORDER[0])
    edit_snapshot(path, "ALTER TABLE raw_facts ADD locality;"
                        f"UPDATE raw_facts SET locality={locality}")
    assert bool(advised("Item", path)) == earns


def test_the_heaviest_path_gets_advice_where_all_together_would_gain_nothing(tmp_path):
    members = [("a", "long", 0, 8), ("left[]", "char[56]", 8, 56), ("right[]", "char[56]", 64, 56),
               ("b", "long", 120, 8)]
    rows = [dict(type="struct item", field=path, offset=offset, samples=50 if size > 8 else 400)
            for path, _, offset, size in members]
    path = write_snapshot(tmp_path / "s", rows, {"struct item": (128, members)})
    assert advised("item", path) == ["a", "b"]


@pytest.mark.parametrize("samples, fields, lines", [
    (dict(a=500, b=500, c=25), "a b c", 3),
    (dict(a=500, b=500, c=6), "a b", 2),
    (dict(a=500, b=500, c=20, wide=25), "a b wide", 2),
    (dict(a=1000, c=25), "", None),
])
def test_a_warm_field_joins_the_hot_ones_where_there_is_room(tmp_path, samples, fields, lines):
    members = [("a", "long", 0, 8), ("wide", "struct wide", 8, 48), ("b", "long", 64, 8),
               ("c", "long", 128, 8)]
    rows = [dict(type="struct item", field=path, offset=offset, samples=samples[path])
            for path, _, offset, _ in members if path in samples]
    path = write_snapshot(tmp_path / "s", rows, {"struct item": (136, members)})
    regroup = layout_of("item", path)["regroup"] or {}
    assert regroup.get("fields", []) == fields.split()
    assert regroup.get("cache_lines") == lines


def test_a_few_samples_earn_no_advice(tmp_path):
    rows = [dict(type="struct order", field=field, offset=offset, samples=10)
            for field, offset in (("qty", 16), ("box.high", 128))]
    assert advised("order", write_snapshot(tmp_path / "s", rows, {"struct order": ORDER})) is None


def test_the_unknown_rest_of_a_cached_type_earns_no_advice(tmp_path):
    rows = [dict(type="struct order", field="id", samples=500, op="store"),
            dict(type="struct order", field="qty", offset=16, samples=50),
            dict(type="struct order", field="box.high", offset=128, samples=50)]
    path = write_snapshot(tmp_path / "s", rows, {"struct order": ORDER})
    assert advised("order", path) == ["box.high", "id", "qty"]
    edit_snapshot(path, "ALTER TABLE raw_facts ADD locality;"
                        "UPDATE raw_facts SET locality=(op=2)")
    assert advised("order", path) is None
