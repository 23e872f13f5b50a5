"""The memory of a tiny JVM, as hotspot_fuzz.c takes it: tables, classes and compiled code."""
import struct

START, VARIABLES, QUESTIONS, SEGMENT = 0x10000, 20, 8, 64
SIZES = {"u2": 2, "int": 4, "bool": 1}
# Each member takes a word, whatever its type. One with no type is a pointer.
STRUCTS = {
    "JVMFlag": "_name _addr",
    "oopDesc": "_mark _metadata._klass",
    "Symbol": "_length:u2 _identity_hash:u2 _body",
    "Array<int>": "_length:int",
    "Array<u1>": "_length:int _data",
    "Array<u2>": "_length:int _data",
    "Klass": "_layout_helper:int _super_check_offset:int _name _super _secondary_super_cache "
             "_primary_supers[0]",
    "InstanceKlass": "Klass _constants _static_field_size:int",
    "ConstantPool": "_pool_holder _length:int _source_file_name_index:u2",
    "Method": "_constMethod",
    "ConstMethod": "_constants _name_index:u2 _constMethod_size:int _code_size:u2 _flags:u2",
    "MemRegion": "_start _word_size",
    "CollectedHeap": "_reserved _words",
    "ZGlobalsForVMStructs": "_ZAddressOffsetMask",
    "BarrierSet": "_fake_rtti",
    "BarrierSet::FakeRtti": "_concrete_tag:int",
    "CardTableBarrierSet": "BarrierSet _card_table",
    "CardTable": "_byte_map _byte_map_size",
    "GrowableArrayBase": "_len:int",
    "GrowableArray<int>": "GrowableArrayBase _data",
    "VirtualSpace": "_low_boundary _high_boundary",
    "CodeHeap": "_memory _end _segmap _log2_segment_size:int",
    "HeapBlock": "_header",
    "HeapBlock::Header": "_used:bool",
    "CodeBlob": "_name _size:int _code_offset:int",
    "nmethod": "CodeBlob _method _compile_id:int _scopes_pcs_offset:int "
               "_nul_chk_table_offset:int",
    "PcDesc": "_pc_offset:int _scope_decode_offset:int",
}
OLD = {"InstanceKlass": "_fields", "CompiledMethod": "nmethod _scopes_data_begin",
       "nmethod": "_metadata_offset:int _dependencies_offset:int _nmethod_end_offset:int"}
NEW = {"InstanceKlass": "_fieldinfo_stream", "CodeBlob": "_mutable_data _relocation_size:int",
       "nmethod": "_immutable_data _scopes_data_offset:int _handler_table_offset:int"}
CONSTANTS = {
    "Klass::_primary_super_limit": 1, "Klass::_lh_instance_slow_path_bit": 1,
    "Klass::_lh_header_size_shift": 16, "Klass::_lh_header_size_mask": 255,
    "Klass::_lh_log2_element_size_shift": 0, "Klass::_lh_log2_element_size_mask": 63,
    "vmSymbols::SID_LIMIT": 1, "BarrierSet::CardTableBarrierSet": 1,
    "ConstMethod::_has_linenumber_table": 1, "JVM_ACC_FIELD_INTERNAL": 0x400,
    "JVM_ACC_FIELD_HAS_GENERIC_SIGNATURE": 0x800, "FIELDINFO_TAG_SIZE": 2,
    "FieldInfo::field_slots": 5,
    **{f"FieldInfo::{name}_offset": slot for slot, name in enumerate(
        ["name_index", "signature_index", "low_packed", "access_flags", "high_packed"])},
    **{f"FieldInfo::FieldFlags::_ff_{name}": bit for bit, name in enumerate(
        ["initialized", "injected", "generic", "stable", "contended"])},
}
POOL = ["", "Shop.java", "count", "J", "items", "[[Ljava/lang/String;", "run"]
FIELDS = [(2, 3, 16, 0), (4, 5, 24, 0), (2, 3, 32, 8)]  # name, descriptor, offset, access


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


class Jvm:
    def __init__(self, is_new):
        self.is_new, self.texts, self.members = is_new, {}, {}
        self.memory = bytearray(8 * (VARIABLES + QUESTIONS))
        more = NEW if is_new else OLD
        for name in {**STRUCTS, **more}:
            self.members[name] = {}
            for member in f"{STRUCTS.get(name, '')} {more.get(name, '')}".split():
                member, _, kind = member.partition(":")
                self.members[name] |= self.members.get(member, {member: kind or "void*"})
        self.members["nmethod"] = self.members.get("CompiledMethod", self.members["nmethod"])

    def put(self, contents, alignment=8):
        self.memory += bytes(-len(self.memory) % alignment) + contents
        return START + len(self.memory) - len(contents)

    def text(self, text):
        if text not in self.texts:
            self.texts[text] = self.put(text.encode() + b"\0", 1)
        return self.texts[text]

    def offset(self, name, member):
        return 8 * list(self.members[name]).index(member)

    def pack(self, name, **values):
        return words(*(values.get(member.split("[")[0], 0) for member in self.members[name]))

    def set(self, address, name, member, value):
        struct.pack_into("<Q", self.memory, address - START + self.offset(name, member), value)

    def numbers(self, *numbers):
        return bytes(number + self.is_new for number in numbers)

    def symbol(self, text):
        return self.put(words(len(text), 0) + text.encode())

    def field_list(self):
        if self.is_new:
            items = self.numbers(len(FIELDS), 0, *(n for row in FIELDS for n in (*row, 4, 0)))
            return self.put(words(len(items)) + items)
        rows = [struct.pack("<5H", name, kind, at << 2, access, 0)
                for name, kind, at, access in FIELDS]
        return self.put(words(5 * len(rows)) + b"".join(rows))

    def klass(self, name, helper, parent=0):
        """Returns it and its pool."""
        fields = self.field_list()
        pool = self.put(self.pack("ConstantPool", _length=len(POOL), _source_file_name_index=1)
                        + words(*map(self.symbol, POOL)))
        klass = self.put(self.pack(
            "InstanceKlass", _layout_helper=helper, _name=self.symbol(name), _super=parent,
            _super_check_offset=self.offset("Klass", "_primary_supers[0]"), _constants=pool,
            _static_field_size=1, _fields=fields, _fieldinfo_stream=fields))
        self.set(klass, "Klass", "_primary_supers[0]", klass)
        self.set(pool, "ConstantPool", "_pool_holder", klass)
        return klass, pool

    def method(self, pool):
        lines = b"\xff" + self.numbers(0, 20) + b"\x11\0\0\0\0"
        return self.put(words(self.put(self.pack(
            "ConstMethod", _constants=pool, _name_index=6, _flags=1,
            _constMethod_size=len(self.members["ConstMethod"]) + 1) + lines)))

    def code_heap(self, outer, inner):
        """A method of four segments, with another inlined, and a stub. Returns where it starts."""
        points = words(8, 1, 16, 4, 1 << 20, 0)
        scopes = b"\xff" + self.numbers(0, 1, 1, 1, 2, 3) + bytes(17)
        null_checks = struct.pack("<3I", 1, 0, 10)
        names = self.text("nmethod"), self.text("Interpreter")
        start = self.put(bytes(5 * SEGMENT), SEGMENT)
        metadata, tables = self.put(words(outer, inner)), self.put(points + scopes + null_checks)
        blob = start + 8
        base = tables if self.is_new else blob
        checks_at = tables + len(points + scopes) - base
        for at, contents in (start, self.pack(
                "nmethod", _name=names[0], _size=4 * SEGMENT, _code_offset=3 * SEGMENT - 8,
                _method=outer, _compile_id=1, _scopes_pcs_offset=tables - base,
                _immutable_data=tables, _scopes_data_offset=len(points), _mutable_data=metadata,
                _metadata_offset=metadata - blob, _scopes_data_begin=tables + len(points),
                _nul_chk_table_offset=checks_at, _nmethod_end_offset=checks_at + len(null_checks),
                _handler_table_offset=checks_at + len(null_checks),
                _dependencies_offset=tables + len(points) - blob)), (
                start + 4 * SEGMENT, self.pack("CodeBlob", _name=names[1], _size=SEGMENT)):
            self.memory[at - START:at - START + 8 + len(contents)] = words(1) + contents
        return start

    def statics(self, mirror, code):
        heap = self.put(words(code, code + 5 * SEGMENT, self.put(bytes([0, 1, 2, 3, 0])), 6))
        on = self.put(b"\1")
        flags = [(self.text(name), on) for name in (
            "UseCompressedOops", "UseCompressedClassPointers",
            *(["UseZGC", "UseCompactObjectHeaders"] if self.is_new else []))]
        return {
            "JVMFlag.flags": self.put(b"".join(words(*flag) for flag in flags) + words(0)),
            "Abstract_VM_Version._vm_major_version": 25 if self.is_new else 17,
            "vmClasses._klasses[static_cast<int>(vmClassID::Class_klass_knum)]": mirror,
            "java_lang_Class._klass_offset": 16,
            "Universe._collectedHeap": self.put(words(0 if self.is_new else 1 << 30, 1 << 20)),
            "ZGlobalsForVMStructs._instance_p": self.put(words(self.put(words((1 << 42) - 1)))),
            "BarrierSet._barrier_set": self.put(words(1, self.put(words(1 << 31, 4096)))),
            "CompressedOops._base": 0, "CompressedOops._shift": 3,
            "CompressedKlassPointers._base": START, "CompressedKlassPointers._shift": 0,
            "Symbol._vm_symbols[0]": self.symbol("I"),
            "CodeCache._heaps": self.put(words(1, self.put(words(heap)))),
            "CodeCache._low_bound": code, "CodeCache._high_bound": code + 5 * SEGMENT,
        }

    def table(self, rows):
        """Returns its exported variables."""
        packed = [words(*(self.text(cell) if isinstance(cell, str) else cell for cell in row))
                  for row in rows]
        stride = len(packed[0])
        return words(self.put(b"".join(packed) + bytes(stride)), stride, *range(0, stride, 8))

    def image(self):
        mirror, pool = self.klass("java/lang/Class", 32)
        shop, own_pool = self.klass("com/x/Shop$$Lambda$7+0x0800", 32, mirror)
        array, _ = self.klass("[[Lcom/x/Shop;", 0x80100002)
        code = self.code_heap(self.method(own_pool), self.method(pool))
        sizes = {name: 8 * len(members) for name, members in self.members.items()}
        rows = [(name, member, kind, 0, self.offset(name, member), 0)
                for name, members in self.members.items() for member, kind in members.items()]
        rows += [(*name.split(".", 1), "void*", 1, 0, self.put(words(value)))
                 for name, value in self.statics(mirror, code).items()]
        head = b"".join(map(self.table, [(SIZES | sizes).items(), rows, CONSTANTS.items(),
                                         [("markWord::klass_shift", 42)]]))
        head += words(mirror, shop, array, *(code + 3 * SEGMENT + at for at in (0, 9, 20, 80)))
        return head + self.memory[len(head):]


def images():
    return [Jvm(is_new).image() for is_new in (False, True)]
