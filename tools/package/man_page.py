"""Rewrites the COMMANDS section of the man page from the program's --help.

usage: man_page.py PROGRAM PAGE
"""
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

OPTION = re.compile(r" +(?:(-\w), )?(--[\w-]+)(?: (\S+))? +(.*)")
CONTINUATION = re.compile(r"\n {20,}")


def help_of(*command: str) -> str:
    return subprocess.run([*command, "--help"], capture_output=True, text=True, check=True).stdout


def commands(program: str) -> list[str]:
    listing = help_of(program).partition("Subcommands:\n")[2].partition("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-")
    text = re.sub("`([^`]*)`", r"\\fB\1\\fP", text)
    return r"\&" + text if text.startswith((".", "'")) else text


def option_lines(option: re.Match[str]) -> list[str]:
    letter, name, value, meaning = option.groups()
    forms = ", ".join(rf"\fB{roff(form)}\fP" for form in (letter, name) if form)
    return [".TP", forms + (rf" \fI{roff(value)}\fP" if value else ""), roff(meaning)]


def paragraph_lines(paragraph: str) -> Iterator[str]:
    lines = CONTINUATION.sub(" ", paragraph).splitlines()
    options = [option for line in lines[1:] if (option := OPTION.fullmatch(line))]
    if options:
        for option in options:
            if option[2] not in ("--help", "--verbose"):  # DESCRIPTION has them
                yield from option_lines(option)
    elif lines[0].endswith(":"):
        yield from (".PP", ".nf", *map(roff, lines), ".fi")
    else:
        yield from (".PP", *map(roff, lines))


def section_lines(program: str) -> Iterator[str]:
    for command in commands(program):
        usage, *paragraphs = help_of(program, command).strip().split("\n\n")
        yield f'.SS "{roff(usage.removeprefix("Usage: ").strip())}"'
        lines = [line for paragraph in paragraphs for line in paragraph_lines(paragraph)]
        yield from lines[1:]  # a heading starts its own paragraph


def main() -> None:
    program, page = sys.argv[1], Path(sys.argv[2])
    before, heading, rest = page.read_text().partition(".SH COMMANDS\n")
    section = "\n".join(section_lines(program))
    page.write_text(f"{before}{heading}{section}\n{rest[rest.index('.SH '):]}")


if __name__ == "__main__":
    main()
