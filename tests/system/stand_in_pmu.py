"""Software events, listed as a PMU's in a sysfs of our own, stand in for one."""
import os

CPU_CLOCK, MINOR_FAULTS, DUMMY, NO_SUCH_EVENT = 0, 5, 9, 200


def machine(root, **files):
    """An environment whose sysfs has these files of PMUs; `__` stands for a slash."""
    for name, text in files.items():
        path = root / "bus/event_source/devices" / name.replace("__", "/").replace("mem_", "mem-")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    return {**os.environ, "PGBPF_SYSFS": str(root)}


def intel(root, loads, **events):
    return machine(root, cpu__type=1, cpu__format__event="config:0-7",
                   cpu__format__ldlat="config1:0-15", cpu__events__mem_loads=f"event={loads}",
                   **{f"cpu__events__{name}": f"event={code}" for name, code in events.items()})
