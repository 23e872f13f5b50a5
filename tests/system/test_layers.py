"""The check of the tree's shape finds each kind of fault, in a small tree that is made for it."""
import shutil
import subprocess

import pytest

from tools import layers

SOUND = {
    "include/vocabulary.h": "#define ARCHITECTURES(X) \\\n X(ARCH_X86_64) \\\n X(ARCH_ARM64)",
    "user/util/file.c": 'int open(); int file_open() { return open("a", 0); }',
    "user/util/text.h": "",
    "user/arch/x86/decoder.c": "int ZydisDecoderInit(); int x86() { return ZydisDecoderInit(); }",
    "user/debuginfo/binary.c": "int binary_read() { return 0; } int other_read() { return 1; }",
    "user/worker/worker.h": '#include "util/text.h"',
    "user/worker/worker.c": "int binary_read(); int serve() { return binary_read(); }",
    "user/symbolize/kernel_recipes.c": "int binary_read(); int ask() { return binary_read(); }",
    "user/output/page.c": '/* x86 */ int row(char *); int page() { return row("hitm on x86"); }',
    "user/output/row.c": "int row(char *text) { return '\"'; }",
    "user/cli/main.c": '#include "worker/worker.h"\nint serve(); int main() { return serve(); }',
}


def calling(function):
    return f"int {function}(); int added() {{ return {function}(); }}"


def faults_of(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
        if name.endswith(".c"):
            subprocess.run(["gcc", "-Iuser", "-c", name, "-o", f"{name[:-2]}.o"], cwd=root,
                           check=True)
    tree = layers.read_tree(root, root)
    return [fault for rule in layers.RULES for fault in rule(tree)]


@pytest.fixture(scope="module")
def sound_tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree")
    assert faults_of(root, SOUND) == []
    return root


@pytest.mark.parametrize("name, text, said", [
    ("user/util/new.c", calling("page"), "uses page of user/output/page.c, which is in a higher"),
    ("user/util/new.h", '#include "../arch/x86/decoder.c"', "in a higher layer"),
    ("include/new.h", '#include "util/text.h"', "includes user/util/text.h, which is in a higher"),
    ("user/misc/new.h", "", "user/misc has no place"),
    ("user/symbolize/new.c", calling("serve"), "only user/cli/main.c may enter"),
    ("user/cli/new.h", '#include "worker/worker.h"', "only user/cli/main.c may enter"),
    ("user/types/new.c", calling("fopen64"), "uses fopen64, which can open files"),
    ("user/debuginfo/new.c", calling("file_open"), "file_open of user/util/file.c, which can open"),
    ("user/collect/new.c", calling("binary_read"), "a parser, with privileges"),
    ("user/collect/new.c", calling("x86"), "a parser, with privileges"),
    ("user/process/new.c", calling("elf_begin"), "uses elf_begin, a parser, with privileges"),
    ("user/symbolize/kernel_recipes.c", calling("other_read"), "a parser, with privileges"),
    ("user/types/new.h", "/*\n */\n#ifdef __aarch64__", "new.h:3 names an architecture"),
    ("include/vocabulary.h", f"{SOUND['include/vocabulary.h']}\nint x86;", "h:4 names an arch"),
    ("bpf/new.h", 'char *machine = "x86_64";', "new.h:1 names an architecture"),
])
def test_a_fault_is_found(sound_tree, tmp_path, name, text, said):
    shutil.copytree(sound_tree, tmp_path, dirs_exist_ok=True)
    faults = faults_of(tmp_path, {name: text})
    assert any(said in fault for fault in faults), faults


def test_a_cycle_is_found(tmp_path):
    assert faults_of(tmp_path, {
        "user/agent/a.c": "int b(); int a() { return b(); }",
        "user/agent/b.c": "int a(); int b() { return a(); }",
    }) == ["a cycle: user/agent/b.c -> user/agent/a.c -> user/agent/b.c"]
