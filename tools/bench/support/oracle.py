"""Judges the struct types of samples by where their addresses lie in the program's heap blocks.

The blocks of one allocation site hold one type: the largest struct that samples place at the start
of those blocks, or at whole elements of them, and that agrees with their size. A sample in such a
block is right if it names that struct at that place, or a struct that is laid out as a part of it.
Blocks with no such type, such as arenas and pages of records, cannot be judged.
"""
import collections
import json
import random
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tools.bench.support.meter import PGBPF, measure

HERE = Path(__file__).parent
OWNER_MIN_AGREEMENT = 0.95
ARRAY_MIN_ELEMENTS = 3


@dataclass(frozen=True)
class Member:
    path: str
    type: str
    offset: int
    size: int
    depth: int


@dataclass
class Layout:
    name: str
    size: int
    members: list[Member]


@dataclass(frozen=True)
class Claim:
    """A sample said to be `offset` bytes into a `type`. It is `position` bytes into a block."""
    location: str
    type: str
    offset: int
    position: int
    block_size: int
    site: int

    @property
    def start(self) -> int:
        return self.position - self.offset


@dataclass
class Verdict:
    right: int = 0
    wrong: list[Claim] = field(default_factory=list)

    @property
    def checkable(self) -> int:
        return self.right + len(self.wrong)


def preload(folder: Path) -> dict[str, str]:
    """The environment under which a program logs its allocations in `folder`."""
    library = folder / "allocations.so"
    subprocess.run(["gcc", "-O2", "-fPIC", "-shared", HERE / "allocations.c", "-o", library],
                   check=True)
    return {"LD_PRELOAD": str(library), "ALLOCATION_LOG": str(folder / "allocations")}


def read_layouts(snapshot: Path, names: Iterable[str]) -> dict[str, Layout]:
    """Samples do not tell two types of one name apart, so those are left out."""
    layouts = {}
    for name in names:
        found = [one for one in measure(PGBPF, "type", name, snapshot, "--all", "--format",
                                        "json").json["types"] if one["type"] == name]
        if len(found) == 1:
            layouts[name] = Layout(name, found[0]["size"], [
                Member(*(member[key] for key in ("field", "type", "offset", "size", "depth")))
                for member in found[0]["fields"] if member["type"]])  # "a|b" is no member
    return layouts


def without_header(claims: Sequence[Claim]) -> list[Claim]:
    """A wrapper of malloc may keep a word or two in front of every block."""
    starts = collections.Counter(start for _, start in {(claim.site, claim.start)
                                                        for claim in claims})
    header = max((0, 8, 16), key=starts.__getitem__)
    return [replace(claim, position=claim.position - header, block_size=claim.block_size - header)
            for claim in claims]


def read_claims(folder: Path, samples: Path, dso: str,
                layouts: Mapping[str, Layout]) -> list[Claim]:
    """The samples of one executable that fell in a logged block, outside a struct's own arrays."""
    with samples.open() as lines:
        typed = [sample for sample in map(json.loads, lines)
                 if sample["dso"] == dso and sample["address"] == "exact"
                 and sample["type"] in layouts and "[]" not in (sample["field"] or "[]")]
    finder = folder / "find_blocks"
    subprocess.run(["gcc", "-O2", HERE / "find_blocks.c", "-o", finder], check=True)
    blocks = subprocess.check_output(
        [finder, folder / "allocations"], text=True,
        input="".join(f"{sample['time_ns']} {sample['data_address']}\n" for sample in typed))
    return without_header([
        Claim(sample["symoff"], sample["type"], sample["offset"],
              int(sample["data_address"], 16) - start, size, site)
        for sample, line in zip(typed, blocks.splitlines())
        for start, size, site in [map(int, line.split())] if start])


def is_element(claim: Claim, size: int) -> bool:
    return claim.start >= 0 and claim.start % size == 0 and claim.block_size % size == 0


def heads_block(claim: Claim, layout: Layout) -> bool:
    """A struct with data after it; its last member may be cut short."""
    return claim.start == 0 and claim.block_size >= max(member.offset for member in layout.members)


@dataclass(frozen=True)
class Owner:
    layout: Layout
    repeats: bool


def find_owners(claims: Sequence[Claim], layouts: Mapping[str, Layout]) -> dict[int, Owner]:
    """By site. In an arena some type falls on whole elements by chance, but few samples have it."""
    groups: dict[tuple[int, str], list[Claim]] = collections.defaultdict(list)
    for claim in claims:
        groups[claim.site, claim.type].append(claim)
    totals = collections.Counter(claim.site for claim in claims)
    owners: dict[int, Owner] = {}
    for (site, name), group in sorted(groups.items(), key=lambda item: layouts[item[0][1]].size):
        layout, enough = layouts[name], OWNER_MIN_AGREEMENT * len(group)
        if (sum(is_element(claim, layout.size) for claim in group) >= enough
                and len({claim.start for claim in group}) >= ARRAY_MIN_ELEMENTS
                and len(group) > totals[site] / 2):
            owners[site] = Owner(layout, repeats=True)
        elif sum(heads_block(claim, layout) for claim in group) >= enough:
            owners[site] = Owner(layout, repeats=False)
    return owners


def is_part(inner: Layout, outer: Layout, start: int) -> bool:
    """Whether `outer` has `inner` at `start`: as a member, in an array, or field for field."""
    if any(member.type.split("[")[0] == inner.name and 0 <= start - member.offset < member.size
           and (start - member.offset) % inner.size == 0 for member in outer.members):
        return True
    places = {(member.offset, member.path.split(".")[-1]) for member in outer.members}
    return all((start + member.offset, member.path) in places
               for member in inner.members if not member.depth)


def judge(claims: Iterable[Claim], owners: Mapping[int, Owner],
          layouts: Mapping[str, Layout]) -> Verdict:
    verdict = Verdict()
    for claim in claims:
        owner, layout = owners.get(claim.site), layouts[claim.type]
        if claim.start < 0:
            verdict.wrong.append(claim)
        elif owner and (owner.repeats or claim.position < owner.layout.size):
            start = claim.position % owner.layout.size - claim.offset
            if is_part(layout, owner.layout, start) or is_part(owner.layout, layout, -start):
                verdict.right += 1
            else:
                verdict.wrong.append(claim)
    return verdict


def shuffled(claims: Sequence[Claim], seed: int) -> list[Claim]:
    """The same samples, with each code location given the label of another."""
    labels = {claim.location: (claim.type, claim.offset) for claim in claims}
    others = list(labels.values())
    random.Random(seed).shuffle(others)
    relabel = dict(zip(labels, others))
    return [replace(claim, type=relabel[claim.location][0], offset=relabel[claim.location][1])
            for claim in claims]
