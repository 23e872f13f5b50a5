"""Starts the Java workloads: on the default JDK in a few modes, or on $PGBPF_JDKS in all."""
import contextlib
import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, WORKLOADS, running

CHOSEN = os.environ.get("PGBPF_JDKS", "").split()
JAVACS = [Path(home, "bin/javac") for home in CHOSEN] or [shutil.which("javac")]
HOMES = sorted({Path(javac).resolve().parents[1] for javac in JAVACS
                if javac and Path(javac).exists()})
MODES = {
    "g1": "-XX:+UseG1GC",
    "parallel-wide": "-XX:+UseParallelGC -XX:-UseCompressedOops -XX:-UseCompressedClassPointers",
    "z": "-XX:+UseZGC",
    "serial-based": "-XX:+UseSerialGC -XX:HeapBaseMinAddress=64g -Xshare:off",
    "parallel-shifted": "-XX:+UseParallelGC -Xmx6g",
    "g1-wide-oops": "-XX:+UseG1GC -XX:-UseCompressedOops",
    "g1-compact": "-XX:+UseG1GC -XX:+UseCompactObjectHeaders",
    "z-generational": "-XX:+UseZGC -XX:+ZGenerational",
    "z-compact": "-XX:+UseZGC -XX:+UseCompactObjectHeaders",
    "shenandoah": "-XX:+UseShenandoahGC",
}
# Each method named hot* is compiled by itself, by C2, before the program goes on.
FLAGS = ["-XX:+UnlockExperimentalVMOptions", "-XX:+UnlockDiagnosticVMOptions", "-Xmx512m",
         "-Xlog:disable", "-XX:-PrintWarnings", "-XX:-UsePerfData", "-Xbatch",
         "-XX:-TieredCompilation", "-XX:CompileCommand=quiet",
         "-XX:+DisableAttachMechanism", "-XX:CompileCommand=dontinline,*::hot*"]


def label(home):
    return "-".join(part for part in home.parts[1:] if part not in ("usr", "lib", "jvm"))


def modes(*usual, all_on_chosen=True):
    """Each (home, mode) that a test takes."""
    return [pytest.param((home, mode), id=f"{label(home)}-{mode}")
            for home in HOMES for mode in (MODES if CHOSEN and all_on_chosen else usual)] or [
        pytest.param(None, marks=pytest.mark.skip(reason="javac is not installed"))]


@functools.lru_cache(maxsize=None)
def classes(home):
    folder = BUILD / "workloads" / label(home)
    subprocess.run([home / "bin/javac", "-nowarn", "-d", folder, WORKLOADS / "Planted.java",
                    WORKLOADS / "Unloading.java"], check=True)
    return folder


@functools.lru_cache(maxsize=None)
def command(home, mode):
    words = [home / "bin/java", *FLAGS, *MODES[mode].split()]
    trial = subprocess.run([*words, "-version"], capture_output=True, text=True)
    said = trial.stdout + trial.stderr
    if trial.returncode and ("Unrecognized VM option" in said or "not supported" in said):
        pytest.skip(f"{home} has no {MODES[mode]}")
    assert not trial.returncode, said
    return [*words, "-cp", classes(home)]


@contextlib.contextmanager
def java(jvm, *arguments):
    with running(*command(*jvm), *arguments) as process:
        yield process
