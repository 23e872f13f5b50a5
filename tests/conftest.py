"""Runs each cmocka program as a pytest item, isolates the tests, and prints the closing count."""
import collections
import os
import re
import subprocess
import tempfile

import pytest

from harness import BUILD, ROOT

COUNTS = collections.Counter()
UNIT_SKIPS = []


class UnitProgram(pytest.Item):
    """One cmocka program. Its cases are counted singly."""

    def runtest(self):
        program = BUILD / "tests" / "unit" / self.name
        if not program.exists():
            pytest.fail(f"{program} is not built: run `make unit-tests`", pytrace=False)
        result = subprocess.run([program], cwd=ROOT, stdout=subprocess.PIPE, timeout=300,
                                stderr=subprocess.STDOUT, text=True, errors="replace")
        cases = re.findall(r"^\[ RUN +\] (\S+)\n(.*?)\[ +(OK|SKIPPED|FAILED) +\] \1$",
                           result.stdout, re.M | re.S)
        if result.returncode or not cases:
            pytest.fail(f"exit status {result.returncode}\n{result.stdout}", pytrace=False)
        skips = [f"{self.name} {name}: {said.strip() or 'it gave no reason'}"
                 for name, said, outcome in cases if outcome == "SKIPPED"]
        self.user_properties += [("cases", len(cases)), ("skips", skips)]

    def reportinfo(self):
        return self.path, None, self.name


class UnitSource(pytest.File):
    def collect(self):
        item = UnitProgram.from_parent(self, name=self.path.stem)
        item.add_marker("sanitized")
        yield item


def pytest_collect_file(file_path, parent):
    if file_path.parent.name == "unit" and file_path.name.endswith("_test.c"):
        return UnitSource.from_parent(parent, path=file_path)
    return None


def pytest_configure(config):
    """Keeps the caller's cache, debuginfod servers and PMU out of the tests."""
    cache = tempfile.TemporaryDirectory(prefix="pgbpf-cache-")
    config.add_cleanup(cache.cleanup)
    os.environ["XDG_CACHE_HOME"] = cache.name
    os.environ["PGBPF_SYSFS"] = os.devnull  # a PMU would change columns, advice and evidence
    for name in "ASAN_OPTIONS", "UBSAN_OPTIONS":  # their default, 1, would pass for a refusal
        os.environ[name] = f"exitcode=99:{os.environ.get(name, '')}"
    os.environ["TSAN_OPTIONS"] = (f"suppressions={ROOT}/tests/tsan.supp:"
                                  f"{os.environ.get('TSAN_OPTIONS', '')}")
    for name in "DEBUGINFOD_URLS", "SUDO_UID", "SUDO_GID", "SUDO_USER":
        os.environ.pop(name, None)


def pytest_collectreport(report):
    if not report.passed:
        COUNTS[report.outcome] += 1


def pytest_runtest_logreport(report):
    if not report.passed:
        COUNTS[report.outcome] += 1
    elif report.when == "call":
        properties = dict(report.user_properties)
        skips = properties.get("skips", [])
        UNIT_SKIPS.extend(skips)
        COUNTS.update(passed=properties.get("cases", 1) - len(skips), skipped=len(skips))


def pytest_terminal_summary(terminalreporter):
    for skip in UNIT_SKIPS:
        terminalreporter.write_line(f"SKIPPED {skip}")


def pytest_unconfigure(config):
    if not (config.option.collectonly or config.option.help):
        print(f"{COUNTS['passed']} passed, {COUNTS['failed']} failed, {COUNTS['skipped']} skipped")
