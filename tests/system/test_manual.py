"""The man page and bash completion agree with --help."""
import re

import pytest

from deployment import output_of
from harness import PGBPF, ROOT, pgbpf
from tools.package.man_page import commands


def options_in_help(command):
    return set(re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", pgbpf(command, "--help").stdout, re.M))


def options_in_man_page():
    page = (ROOT / "docs/pgbpf.1").read_text().replace(r"\-", "-")
    sections = page.partition(".SH COMMANDS\n")[2].partition(".SH ")[0].split(".SS ")[1:]
    return {section.split()[1]: set(re.findall(r"^\.TP\n.*\\fB(--[\w-]+)", section, re.M))
            for section in sections}


def completions(*words, cwd=None):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _pgbpf "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}" """
    return set(output_of("bash", "-c", script, ROOT / "tools/deploy/completion.bash", PGBPF, *words,
                         cwd=cwd).split())


def test_the_man_page_has_every_command_and_option():
    assert options_in_man_page() == {command: options_in_help(command) - {"--help", "--verbose"}
                                     for command in commands(PGBPF)}, "run `make man`"


def test_completion_offers_every_command_and_option():
    assert completions("") == set(commands(PGBPF)) >= {"record", "report", "agent"}
    assert completions("--") == options_in_help("record")
    for command in commands(PGBPF):
        assert completions(command, "--") == options_in_help(command)


@pytest.mark.parametrize("words, expected", [
    (("report", "--sort", "type,fi"), {"type,field"}),
    (("report", "-s", "com"), {"comm"}),
    (("report", "--where", "backi"), {"backing="}),
    (("report", "--format", ""), {"text", "json", "csv", "pprof", "folded", "html"}),
    (("report", "--format", "=", "j"), {"json"}),
    (("--source", ""), {"auto", "timer", "faults", "pebs", "ibs", "spe"}),
    (("agent", "--output-dir", ""), {"folder"}),
    (("report", "--verbose", "a"), {"app.pgbpf"}),
    (("report", "--top", ""), set()),
])
def test_completion_offers_values(tmp_path, words, expected):
    (tmp_path / "folder").mkdir()
    (tmp_path / "app.pgbpf").touch()
    assert completions(*words, cwd=tmp_path) == expected
