"""The man page and bash completion agree with --help, and the manual's links lead somewhere."""
import re

import pytest

from deployment import output_of
from harness import PGBPF, ROOT, pgbpf
from tools.package.man_page import commands, section_lines

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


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


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def resolves(page, link):
    name, _, anchor = link.partition("#")
    file = page.parent / name if name else page
    return file.exists() and (not anchor or anchor in anchors(file))


def test_every_link_and_anchor_resolves():
    links = [(page, link) for page in PAGES
             for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page))]
    assert links
    assert not [(page.name, link) for page, link in links if not resolves(page, link)]


def test_the_readme_lists_every_page():
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])]


def test_every_path_of_the_tree_that_a_page_names_exists():
    pattern = r"`((?:bpf|include|tests|tools|user|vmlinux)/[a-z0-9_./*-]*)`"
    paths = {path for page in PAGES for path in re.findall(pattern, prose(page))}
    assert paths
    assert not [path for path in paths if not any(ROOT.glob(path.rstrip("/")))]


def test_no_page_grades_a_figure_against_a_target():
    grade = re.compile(r"\| *Targets? *\||[:|] met\b|\*\*missed\*\*")
    assert not [page.name for page in PAGES if grade.search(prose(page))]


def test_the_man_page_has_every_command_and_option():
    assert options_in_man_page() == {command: options_in_help(command) - {"--help", "--verbose"}
                                     for command in commands(PGBPF)}, "run `make man`"


def test_the_man_page_keeps_each_option_whole():
    sections = "\n".join(section_lines(PGBPF))
    assert "give it twice for both" in sections
    assert r"\fB\-\-line\-size\fP \fI64|128\fP" in sections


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
    (("--source", ""), {"auto", "timer", "faults", "pebs", "ibs", "spe", "marked"}),
    (("agent", "--output-dir", ""), {"folder"}),
    (("report", "--verbose", "a"), {"app.pgbpf"}),
    (("report", "--top", ""), set()),
])
def test_completion_offers_values(tmp_path, words, expected):
    (tmp_path / "folder").mkdir()
    (tmp_path / "app.pgbpf").touch()
    assert completions(*words, cwd=tmp_path) == expected
