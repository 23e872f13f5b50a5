"""What the agent says of itself."""


def parsed(text: str) -> dict[str, float]:
    """Each series of Prometheus's text format, by its name with its labels."""
    series = (line.rpartition(" ") for line in text.splitlines() if line and line[0] != "#")
    return {name: float(value) for name, _, value in series}


def total(metrics: dict[str, float], name: str) -> float:
    return sum(value for key, value in metrics.items() if key.partition("{")[0] == name)
