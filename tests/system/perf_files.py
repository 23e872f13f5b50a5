"""Writes perf.data files, for what no PMU here can record."""
import struct

IP, TID, TIME, ADDR, CPU, PERIOD, RAW = 1, 2, 4, 8, 1 << 7, 1 << 8, 1 << 10
WEIGHT, DATA_SRC, IDENTIFIER, DATA_PAGE_SIZE = 1 << 14, 1 << 15, 1 << 16, 1 << 22
IDENTITY = TID | TIME | CPU | IDENTIFIER
MEMORY = IDENTITY | IP | ADDR | PERIOD | WEIGHT | DATA_SRC | DATA_PAGE_SIZE
CALLCHAIN, CONTEXT_KERNEL, CONTEXT_DEFERRED = 1 << 5, 2**64 - 128, 2**64 - 640
USER = 2
NEOVERSE_N1, AMPERE_ONE = 0x410fd0c0, 0xc00fac40


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text, alignment=8):
    data = text.encode() + b"\0"
    return data + b"\0" * (-len(data) % alignment)


def string(text):
    return struct.pack("<I", len(padded(text, 64))) + padded(text, 64)


def record(kind, body, misc=USER):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


class Recording:
    """Four CPUs on two nodes. Events have ids from 1, and records are a microsecond apart."""

    def __init__(self, arch="x86_64", cpu_id="GenuineIntel,6,85,4", attr_bytes=128):
        self.arch, self.cpu_id, self.attr_bytes = arch, cpu_id, attr_bytes
        self.events, self.records, self.pmus, self.time = [], [], {}, 1_000_000

    def event(self, name, pmu="cpu", kind=4, config=0x1cd, fields=MEMORY, period=1000, precise=2):
        flags = precise << 15 | 1 << 18  # sample_id_all
        attr = struct.pack("<II5Q", kind, self.attr_bytes, config, period, fields, 0, flags)
        self.events.append((name, attr.ljust(self.attr_bytes, b"\0"), fields, period))
        self.pmus[kind] = pmu
        return len(self.events)

    def tick(self):
        self.time += 1000
        return self.time

    def announce(self, kind, body, pid, tid, cpu=0, misc=USER):
        identity = struct.pack("<II", pid, tid) + words(self.tick(), cpu, 1)
        self.records.append(record(kind, body + identity, misc))

    def process(self, pid, comm, threads=()):
        self.announce(3, struct.pack("<II", pid, pid) + padded(comm), pid, pid)
        for tid in threads:
            self.announce(7, struct.pack("<4IQ", pid, pid, tid, pid, self.time), pid, tid)

    def map_code(self, pid, path, start, size=1 << 20):
        body = struct.pack("<II6QII", pid, pid, start, size, 0, 0, 0, 0, 5, 2) + padded(str(path))
        self.announce(10, body, pid, pid)

    def map_data(self, pid, name, start, size):
        body = struct.pack("<II6QII", pid, pid, start, size, 0, 0, 0, 0, 3, 2) + padded(name)
        self.announce(10, body, pid, pid, misc=USER | 1 << 13)

    def deferred_chain(self, pid, tid, cookie, chain):
        self.announce(22, words(cookie, len(chain), *chain), pid, tid)

    def switch_to(self, cpu, pid, tid):
        self.announce(15, struct.pack("<II", pid, tid), 0, 0, cpu, misc=1 << 13)

    def sample(self, event, word, pid=7, tid=7, cpu=0, ip=0x1000, address=0x5000, latency=0,
               page_size=4096, raw=b"", chain=()):
        _, _, fields, period = self.events[event - 1]
        parts = ((IDENTIFIER, words(event)), (IP, words(ip)), (TID, struct.pack("<II", pid, tid)),
                 (TIME, words(self.tick())), (ADDR, words(address)), (CPU, words(cpu)),
                 (PERIOD, words(period)), (CALLCHAIN, words(len(chain), *chain)),
                 (RAW, struct.pack("<I", len(raw)) + raw),
                 (WEIGHT, words(latency)), (DATA_SRC, words(word)),
                 (DATA_PAGE_SIZE, words(page_size)))
        self.records.append(record(9, b"".join(part for bit, part in parts if fields & bit)))

    def features(self):
        events = b"".join(attr + struct.pack("<I", 1) + string(name) + words(number)
                          for number, (name, attr, _, _) in enumerate(self.events, 1))
        nodes = b"".join(struct.pack("<IQQ", node, 1 << 20, 0) + string(cpus)
                         for node, cpus in enumerate(("0-1", "2-3")))
        pmus = b"".join(struct.pack("<I", kind) + string(name) for kind, name in self.pmus.items())
        return {3: string("written"), 6: string(self.arch), 7: struct.pack("<II", 4, 4),
                9: string(self.cpu_id), 14: struct.pack("<I", 2) + nodes,
                12: struct.pack("<II", len(self.events), self.attr_bytes) + events,
                16: struct.pack("<I", len(self.pmus)) + pmus}

    def write(self, path):
        features = dict(sorted(self.features().items()))
        ids = words(*range(1, len(self.events) + 1))
        attrs = b"".join(event[1] + words(104 + 8 * i, 8) for i, event in enumerate(self.events))
        data = b"".join(self.records)
        data_offset = 104 + len(ids) + len(attrs)
        offset, table = data_offset + len(data) + 16 * len(features), b""
        for body in features.values():
            table += words(offset, len(body))
            offset += len(body)
        header = b"PERFILE2" + words(104, self.attr_bytes + 16, 104 + len(ids), len(attrs),
                                     data_offset, len(data), 0, 0,
                                     sum(1 << bit for bit in features), 0, 0, 0)
        path.write_bytes(header + ids + attrs + data + table + b"".join(features.values()))
        return path


class SpeRecording(Recording):
    """A tick of the counter is a nanosecond. Call trace() for each CPU once it has its records."""

    def __init__(self, midr, per_cpu_metadata=False):
        super().__init__("aarch64", f"{midr:#018x}")
        self.event("arm_spe_0//", "arm_spe_0", 9, 1, IDENTITY | IP | DATA_SRC | WEIGHT, 4096, 0)
        self.packets = {}
        cpus = b"".join(words(0x1010101010101010, cpu, 4, midr, 9, 256, 0) for cpu in range(4))
        metadata = words(2, 4, 9, 4) + cpus if per_cpu_metadata else words(9, 1)
        self.records += [record(79, words(0, 1, 0, 0, 0, 1)), record(70, words(4) + metadata)]

    def access(self, cpu, ip, address, source=None, store=False, events=0x16, latency=4, tid=None):
        packets = b"\xb0" + words(ip | 1 << 63) + bytes((0x49, store))
        packets += struct.pack("<BHBH", 0x52, events, 0x98, latency) + b"\xb2" + words(address)
        packets += b"" if source is None else bytes((0x43, source))
        packets += b"" if tid is None else struct.pack("<BI", 0x65, tid)
        packets += b"\0\0\x71" + words(self.tick())
        self.packets[cpu] = self.packets.get(cpu, b"") + packets

    def trace(self, cpu):
        data = self.packets.pop(cpu)
        data += b"\0" * (-len(data) % 8)
        place = words(len(data), 0, 0) + struct.pack("<IiII", cpu, -1, cpu, 0)
        self.records.append(record(71, place) + data)
