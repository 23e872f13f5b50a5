"""Keeps an interpreter busy in many of its parts, until it is ended."""
import ast
import collections
import decimal
import difflib
import fractions
import heapq
import io
import json
import pickle
import random
import re
import textwrap
import tokenize
from pathlib import Path


def compile_text(text: str) -> object:
    tree = ast.parse(text)
    return compile(tree, "text", "exec"), ast.unparse(tree)


def count_tokens(text: str) -> object:
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    return collections.Counter(token.string for token in tokens).most_common(50)


def serialize(text: str) -> object:
    records = [{"line": number, "words": line.split(), "share": len(line) / 80}
               for number, line in enumerate(text.splitlines())]
    return pickle.loads(pickle.dumps(json.loads(json.dumps(records * 4))))


def edit(text: str) -> object:
    changed = re.sub(r"\b(\w+)_(\w+)\b", lambda found: f"{found[2]}{found[1].title()}", text)
    return (list(difflib.unified_diff(text.splitlines(), changed.splitlines())),
            textwrap.wrap(changed[:20_000]))


def calculate(text: str) -> object:
    return (sum(fractions.Fraction(1, term) for term in range(1, 1000)),
            sum(decimal.Decimal(term).sqrt() for term in range(1000)), pow(3, len(text)) % 1009)


def find_paths(text: str) -> object:
    words = text.split()
    edges = collections.defaultdict(set)
    for word, following in zip(words, words[1:]):
        edges[word].add(following)
    distances, queue = {}, [(0.0, words[0])]
    while queue:
        distance, word = heapq.heappop(queue)
        if word not in distances:
            distances[word] = distance
            for following in edges[word]:
                heapq.heappush(queue, (distance + random.random(), following))
    return sorted(distances.items(), key=lambda pair: pair[::-1])


def main() -> None:
    texts = [file.read_text() for file in sorted(Path(ast.__file__).parent.glob("[a-z]*.py"))]
    while True:
        for text in filter(None, texts):
            for work in compile_text, count_tokens, serialize, edit, calculate, find_paths:
                work(text)


if __name__ == "__main__":
    main()
