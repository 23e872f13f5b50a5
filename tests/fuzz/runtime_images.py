"""The memory of a tiny Node, CPython and C++ program, as runtimes_fuzz.c takes it."""
import struct

START, QUESTIONS = 0x10000, 8
# Node 24's, without the types that end their names.
V8 = {name: int(value) for name, value in (word.split("=") for word in """
    TaggedSize=8 FirstNonstringType=128 StringRepresentationMask=7 SeqStringTag=0
    ConsStringTag=1 ExternalStringTag=2 SlicedStringTag=3 ThinStringTag=5 OneByteStringTag=8
    class_String__length__=12 class_SeqOneByteString__chars__=16 type_Symbol__=128
    class_Symbol__name__=16 type_FixedArray__=205 class_FixedArrayBase__length__=8
    class_FixedArray__data__=16 FirstContextType=220 LastContextType=229 type_Map__=272
    class_Map__instance_size_in_words__=8
    class_Map__inobject_properties_start_or_constructor_function_index__=9
    class_Map__instance_type__=12 class_Map__bit_field3__=16 class_Map__prototype__=24
    class_Map__constructor_or_back_pointer__=32 class_Map__instance_descriptors__=40
    class_Map__dependent_code__=48 bit_field3_is_dictionary_map_shift=21
    bit_field3_number_of_own_descriptors_mask=1047552 class_DescriptorArray__header_size__=24
    prop_desc_size=3 prop_desc_key=0 prop_desc_details=1 prop_desc_value=2 prop_location_mask=32
    prop_location_Field=0 prop_index_mask=536346624 namedictionary_prefix_start_index=3
    namedictionaryshape_prefix_size=3 namedictionaryshape_entry_size=3 type_JSProxy__=299
    class_JSReceiver__raw_properties_or_hash__=8 class_JSObject__elements__=16
    type_JSFunction__=2065 class_JSFunction__shared__=32 type_SharedFunctionInfo__=282
    class_SharedFunctionInfo__name_or_scope_info__=24 class_SharedFunctionInfo__script=40
    type_ScopeInfo__=280 scopeinfo_idx_ncontextlocals=2 scopeinfo_idx_first_vars=5
    type_Script__=167 class_Script__name__=16 class_Script__source__=8 type_Code__=187
    type_CodeWrapper__=153 type_InstructionStream__=192 class_Code__instruction_stream__=32
    class_Code__instruction_start__=40 class_Code__instruction_size__=56
    type_TrustedFixedArray__=197 type_ProtectedFixedArray__=193
    type_SharedFunctionInfoWrapper__=195 DeoptimizationDataInlinedFunctionCountIndex=1
    DeoptimizationDataLiteralArrayIndex=3 DeoptimizationDataWrappedSharedFunctionInfoIndex=7
    type_JSObject__=1057 type_JSArray__=2119 class_JSFunction__context__=40
""".split())}


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *(number % (1 << 64) for number in numbers))


class Image:
    def __init__(self, exports=()):
        self.exports = dict.fromkeys(exports, 0)
        self.memory = bytearray(len(self.head([])))

    def head(self, questions):
        return words(*questions).ljust(8 * QUESTIONS, b"\0") + b"".join(
            struct.pack("<I", at) + name.encode() + b"\0"
            for name, at in self.exports.items()) + bytes(5)

    def put(self, contents, alignment=8):
        self.memory += bytes(-len(self.memory) % alignment) + contents
        return START + len(self.memory) - len(contents)

    def text(self, text):
        return self.put(text.encode() + b"\0")

    def set(self, address, value):
        struct.pack_into("<Q", self.memory, address - START, value)

    def asking(self, *questions):
        head = self.head(questions)
        return head + self.memory[len(head):]


class Heap(Image):
    """V8's. Its objects are tagged."""

    def __init__(self):
        super().__init__(f"v8dbg_{name}" for name in V8)
        for name, value in V8.items():
            self.exports[f"v8dbg_{name}"] = self.put(struct.pack("<i", value), 4)
        self.meta, self.maps = 0, {}
        self.meta = self.map(V8["type_Map__"])
        self.set(self.meta - 1, self.meta)

    def map(self, kind, size=0, bits=0, prototype=0, back=0, descriptors=0, dependents=0):
        return 1 + self.put(words(self.meta, size | 3 << 8 | kind << 32, bits, prototype, back,
                                  descriptors, dependents))

    def new(self, kind, *fields, tail=b""):
        kind = V8.get(f"type_{kind}__", kind)
        if kind not in self.maps:
            self.maps[kind] = self.map(kind)
        return 1 + self.put(words(self.maps[kind], *fields) + tail, 16)

    def string(self, text, encoding="ascii"):
        kind = V8["OneByteStringTag"] if encoding == "ascii" else 0
        return self.new(kind, len(text) << 32, tail=text.encode(encoding))

    def array(self, *items):
        return self.new("FixedArray", len(items) << 32, *items)

    def descriptors(self, *keys):
        return self.new(200, 0, 0, *(word for index, key in enumerate(keys)
                                     for word in (key, index << 19 << 32, 0)))

    def code(self, shared):
        """Returns it and its first instruction."""
        wrapped = self.new("SharedFunctionInfoWrapper", shared)
        data = self.array(0, 1 << 32, 0, self.array(shared | 2), 0, 0, 0, wrapped)
        stream = self.new("InstructionStream", 0, tail=bytes(64))
        code = self.new("Code", data, 0, 0, stream, stream + 31, 0, 48)
        self.set(stream + 7, code)
        return code, stream + 31


def v8_image():
    heap = Heap()
    whole = heap.string("\nclass Cart { f() { this.items = this.#sum } }", "utf-16-le")
    source = heap.new(V8["SlicedStringTag"], 44 << 32, whole, 0)
    script = heap.new("Script", source, heap.string("file:///shop.js?x"))
    named, anonymous = (
        heap.new("SharedFunctionInfo", 0, 0, heap.new("ScopeInfo", 0, 0, 0, 9 << 32, 0, name, 0, 0),
                 0, script) for name in (heap.string("Cart"), 0))
    function = heap.new("JSFunction", 0, 0, 0, named)
    code, start = heap.code(anonymous)
    key, plain = heap.string("constructor"), V8["type_JSObject__"]
    fast = 1 + heap.put(words(heap.map(plain, 3, 1 << 10, descriptors=heap.descriptors(key)),
                              heap.array(function), 0))
    slow = 1 + heap.put(words(heap.map(plain, 3, 1 << 21, fast),
                              heap.array(0, 0, 0, 0, 0, 0, key, function, 0), 0))
    users = heap.new(201, 0, 2 << 32, heap.new("CodeWrapper", code) | 2, 0)
    root = heap.map(plain, 6, back=function, dependents=users)
    keys = heap.string("items"), heap.new("Symbol", 0, heap.string("#sum")), heap.string("other")
    cart = heap.map(plain, 6, 3 << 10, slow, root, heap.descriptors(*keys), users)
    others = heap.map(V8["type_JSArray__"], 4), heap.maps[8], heap.maps[V8["type_FixedArray__"]]
    return heap.asking(*(each - 1 for each in (cart, root, *others)), start + 20)


def cpython_image():
    image = Image(["PyType_Type"])
    kinds = {name: image.put(bytes(400)) for name in ("type", "object", "tuple", "str", "Cart")}
    image.exports["PyType_Type"] = kinds["type"]
    key, module = (image.put(words(1, kinds["str"], len(text), 0, 0) + text + b"\0")
                   for text in (b"__module__", b"shop"))
    attributes = image.put(words(1, 0, 1, 0, image.put(words(1, 0, key, module))))
    members = image.put(words(image.text("items"), 16, 16, 0, 0, 0, 0, 0, 0, 0))
    for name, size, flags in (("type", 400, 1 << 31), ("object", 16, 0), ("tuple", 24, 1 << 26),
                              ("str", 64, 0), ("Cart", 32, 1 << 9 | 1 << 14)):
        for offset, value in {8: kinds["type"], 24: image.text(name), 32: size,
                              168: flags | 1 << 12, 240: members, 256: kinds["object"],
                              264: attributes,
                              344: image.put(words(1, kinds["tuple"], 1, kinds[name]))}.items():
            image.set(kinds[name] + offset, value)
    return image.asking(*kinds.values())


def rtti_image():
    image = Image()

    def vtable(kind, name, to_top=0):
        return image.put(words(to_top, image.put(words(kind, image.text(name))), 0)) + 16

    kind = vtable(0, "N10__cxxabiv117__class_type_infoE")
    return image.asking(vtable(kind, "N4shop4CartISt6vectorIiSaIiEEEE"),
                        vtable(kind, "*N12_GLOBAL__N_14ItemE", -16))


def images():
    return v8_image(), cpython_image(), rtti_image()
