"""A shell in a tmux server of its own, and the table that `pgbpf top` draws there."""
import contextlib
import os
import re
import shlex
import subprocess
from pathlib import Path

from deployment import eventually
from harness import PGBPF

SHELL = "exec bash --norc --noprofile --noediting"


class Screen:
    def __init__(self, folder):
        self.folder = folder
        self.runs = 0

    def tmux(self, *arguments):
        return subprocess.run(["tmux", "-u", "-S", "socket", "-f", os.devnull,
                               *map(str, arguments)], cwd=self.folder, check=True, text=True,
                              stdout=subprocess.PIPE, errors="replace").stdout

    def state(self, *names):
        return self.tmux("display", "-p", " ".join(f"#{{{name}}}" for name in names)).split()

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)

    def type(self, line):
        self.tmux("send-keys", "-l", line)
        self.press("Enter")

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def wait(self, pattern, *flags):
        """The screen, once it has the pattern and two looks agree."""
        def probe():
            text = self.text(*flags)
            return re.search(pattern, text, re.M) and text == self.text(*flags) and text
        try:
            return eventually(probe)
        except AssertionError:
            raise AssertionError(f"no {pattern!r} in:\n{self.text()}") from None

    def resize(self, columns, lines):
        """tmux crops its screen at once, but tells the terminal only four times a second."""
        self.tmux("resize-window", "-x", columns, "-y", lines)
        eventually(lambda: self.stty("size") == f"{lines} {columns}\n")

    def stty(self, what):
        return subprocess.check_output(["stty", "-F", *self.state("pane_tty"), what], text=True)

    def modes(self):
        return self.stty("-g"), self.state("alternate_on", "cursor_flag", "keypad_cursor_flag")

    def start(self, *arguments, before=""):
        self.type(f"{before} {shlex.join(map(str, (PGBPF, 'top', *arguments)))}")

    def top_pid(self):
        shell, = self.state("pane_pid")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def status(self):
        """That of the last command, once the shell has the terminal again."""
        shell, = self.state("pane_pid")
        eventually(lambda: Path(f"/proc/{shell}/stat").read_text().split()[7] == shell)
        self.runs += 1
        self.type(f"echo status {self.runs}: $?")
        pattern = rf"status {self.runs}: (\d+)"
        return int(re.search(pattern, self.wait(pattern))[1])


@contextlib.contextmanager
def shell_in_tmux(folder, columns=130, lines=40):
    screen = Screen(folder)
    screen.tmux("new-session", "-d", "-x", columns, "-y", lines, "-c", folder,
                f"unset NO_COLOR; ulimit -c 0; TERM=screen LC_ALL=C.UTF-8 PS1='$ ' {SHELL}")
    try:
        screen.wait(r"^\$")
        yield screen
    finally:
        screen.tmux("kill-server")


def rows(text):
    """The table as dictionaries, by title. Each also has its "name", and is "selected" or not."""
    lines = text.splitlines()
    titles = re.split(r"  +", lines[2].strip())
    found = []
    for line in filter(None, lines[3:-2]):
        cells = re.split(r"  +", line[1:].strip())
        name = next(cell for title, cell in zip(titles, cells)
                    if title in ("Service", "Data", "Field", "Code"))
        found.append({**dict(zip(titles, cells)), "name": name, "selected": line[0] == ">"})
    return found
