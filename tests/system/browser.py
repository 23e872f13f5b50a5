"""Drives Chromium with real keys and clicks, over its debugging pipe. It has no network."""
import contextlib
import fcntl
import json
import os
import re
import shutil
import subprocess

from harness import PGBPF, pgbpf

CHROMIUM = "chromium" if shutil.which("chromium") else "chromium-headless-shell"
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "End": 35, "Home": 36, "ArrowLeft": 37,
             "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
SHIFT = 8
FIND = """const all = (selector, text = "") => [...document.querySelectorAll(selector)]
    .filter(node => node.textContent.includes(text));"""


class Browser:
    def __init__(self, requests, replies):
        self.requests, self.replies = requests, replies
        self.unread, self.serial, self.loaded, self.session = b"", 0, set(), {}
        self.call("Browser.grantPermissions",
                  permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.replies, 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        method, details = message.get("method"), message.get("params")
        assert method not in ("Runtime.exceptionThrown", "Log.entryAdded",
                              "Page.javascriptDialogOpening"), details
        if method == "Network.requestWillBeSent":
            assert details["request"]["url"].startswith(("file:", "data:")), details
        if method == "Page.lifecycleEvent" and details["name"] == "load":
            self.loaded.add(details["loaderId"])
        return message

    def call(self, method, **params):
        self.serial += 1
        request = dict(id=self.serial, method=method, params=params, **self.session)
        os.write(self.requests, json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.serial:
            pass
        assert "error" not in message, message
        return message["result"]

    def open(self, url, width=1240):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800,
                  deviceScaleFactor=1, mobile=False)
        for place in "about:blank", url:
            loader = self.call("Page.navigate", url=place)["loaderId"]
            while loader not in self.loaded:
                self.receive()
        return self

    def report(self, folder, *arguments, **options):
        """Writes the page of `pgbpf report ARGUMENTS` there, and opens it."""
        page = folder / "page.html"
        pgbpf("report", *arguments, "--format", "html", "-o", page)
        assert not re.search(r"https?:|\bsrc=[\"']", page.read_text())
        return self.open(page.as_uri(), **options)

    def value(self, expression):
        """`all(selector, text)` finds elements there."""
        result = self.call("Runtime.evaluate", expression=f"{{ {FIND} {expression} }}",
                           returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def wait_for(self, condition):
        assert self.value(f"""const end = Date.now() + 60_000; new Promise(function wait(done) {{
            const holds = {condition};
            holds || Date.now() > end ? done(holds) : setTimeout(wait, 5, done); }})"""), condition

    def texts(self, selector):
        return self.value(f"all({selector!r}).map(node => node.textContent)")

    def text(self, selector):
        return " ".join(self.texts(selector))

    def rows(self, selector):
        """Of the first table in that element: each row's cells, by their titles."""
        return self.value(f"""[...all({selector + " table"!r})[0].tBodies[0].rows]
            .filter(row => row.className === "row").map(row => Object.fromEntries(
                [...row.cells].map(cell => [cell.dataset.title, cell.textContent])))""")

    def point(self, selector, text="", index=0):
        return self.value(f"""const node = all({selector!r}, {json.dumps(text)})[{index}];
            node.scrollIntoView({{ block: "center" }});
            const box = node.getBoundingClientRect();
            ({{ x: box.x + box.width / 2, y: box.y + box.height / 2 }})""")

    def drag(self, start, end):
        for kind, place in ("Pressed", start), ("Moved", end), ("Released", end):
            self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", button="left", clickCount=1,
                      **place)

    def click(self, selector, text="", index=0):
        place = self.point(selector, text, index)
        self.drag(place, place)

    def focus(self, selector, text=""):
        self.value(f"all({selector!r}, {json.dumps(text)})[0].focus()")

    def press(self, *keys, modifiers=0):
        for key in keys:
            for kind in "keyDown", "keyUp":
                self.call("Input.dispatchKeyEvent", type=kind, key=key, modifiers=modifiers,
                          windowsVirtualKeyCode=KEY_CODES[key],
                          text={"Enter": "\r", " ": " "}.get(key, "") * (kind == "keyDown"))

    def filter(self, text):
        """Types over what the box holds."""
        self.value("all('#filter')[0].focus(), all('#filter')[0].select()")
        self.call("Input.insertText", text=text)
        self.wait_for(f"wanted.typed === {json.dumps(text)}")

    def copy(self, selector, text):
        """Clicks the button of the command that has the text, and reads the clipboard."""
        commands = self.texts(f"{selector} .command code")
        index = next(index for index, command in enumerate(commands) if text in command)
        self.click(f"{selector} .command button", index=index)
        self.wait_for("document.activeElement.textContent === 'Copied'")
        assert self.value("navigator.clipboard.readText()") == commands[index]
        return commands[index]


def run_copied(command):
    """In a shell, from another folder. Its output."""
    return subprocess.run(["sh", "-ec", f'sudo() {{ "$@"; }}\n{command}'], cwd="/", check=True,
                          env={**os.environ, "PATH": f"{PGBPF.parent}:{os.environ['PATH']}"},
                          stdout=subprocess.PIPE, text=True).stdout


@contextlib.contextmanager
def chromium(folder):
    def as_3_and_4():
        for number, end in enumerate([fcntl.fcntl(end, fcntl.F_DUPFD, 5) for end in theirs], 3):
            os.dup2(end, number)

    (their_in, requests), (replies, their_out) = os.pipe(), os.pipe()
    theirs = their_in, their_out
    with subprocess.Popen(
            [CHROMIUM, "--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe",
             "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
             "--disable-smooth-scrolling", f"--user-data-dir={folder}"],
            close_fds=False, preexec_fn=as_3_and_4, stderr=subprocess.DEVNULL):
        os.close(their_in)
        os.close(their_out)
        try:
            yield Browser(requests, replies)
        finally:
            os.close(requests)  # which ends it
            os.close(replies)
