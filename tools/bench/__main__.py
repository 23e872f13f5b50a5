"""Runs the benchmarks named on the command line, or all: each is a module here with a main()."""
import importlib
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

from tools.bench.support.targets import print_verdicts

TOPICS = sorted(file.stem for file in Path(__file__).parent.glob("[a-z]*.py"))


def run(topic: str) -> bool:
    started = time.monotonic()
    print(f"\n## {topic}", flush=True)
    try:
        with tempfile.TemporaryDirectory(prefix="pgbpf-cache-") as cache:
            os.environ["XDG_CACHE_HOME"] = cache
            importlib.import_module(f"tools.bench.{topic}").main()
    except Exception:  # the other benchmarks still run
        traceback.print_exc()
        return False
    finally:
        print_verdicts()
    print(f"\n{topic} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return True


def main() -> None:
    chosen = sys.argv[1:] or TOPICS
    del sys.argv[1:]
    for topic in chosen:
        if topic not in TOPICS:
            sys.exit(f"no benchmark is called {topic}; choose from: {' '.join(TOPICS)}")
    if os.geteuid():
        sys.exit("the benchmarks load BPF programs: run them with sudo")
    failed = [topic for topic in chosen if not run(topic)]
    if failed:
        sys.exit(f"did not finish: {' '.join(failed)}")


main()
