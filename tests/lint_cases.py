"""Kernel bodies for the lint. `tests/pyasc` holds each verdict against the real front end."""

import textwrap

TEMPLATE = """
import numpy as np
{imports}

DEBUG, SIZE = False, 20

class Tiling(Struct):
    length = Field(asc.int32)
    unsigned = Field(asc.uint32, 5)

class Marked:
    @asc.jit
    def step(self, k):
        return k

def smaller(a, b):
    return a if a < b else b

def is_last(a, b):
    return a == b - 1

@asc.jit
def half(k):
    return k // 2

@asc.jit
def store(g: asc.GlobalTensor, value: asc.ConstExpr[int]):
    g.set_value(0, value)

@asc.jit
def kernel(z: asc.GlobalAddress, n: int, c: asc.ConstExpr[int], t: Tiling, f: float):
    g = asc.GlobalTensor()
    g.set_global_buffer(z)
{body}

LAUNCH = kernel, dict(z=np.zeros(8, np.int32), n=7, c=4, t=Tiling(length=9), f=1.5)
"""
FIRST_LINE = TEMPLATE.split("\n").index("{body}") + 2  # the imports take two lines
MODEL = "from ascendviz import asc\nfrom ascendviz.asc import Field, Struct"
PYASC = "import asc\nfrom asc.language.core.struct import Field, Struct"


def source(body, imports):
    return TEMPLATE.format(imports=imports, body=textwrap.indent(body, "    "))


PAD = """a = asc.{}
tile = asc.LocalTensor(asc.int32, asc.TPosition.VECIN, 0, 8)
asc.data_copy_pad(tile, g, a, asc.{})"""
EXT_PAD = "DataCopyPadExtParams(asc.int32, False, 0, 0, 0)"

# A body, and words that both the lint's remark and pyasc's refusal have: (ours, theirs).
REJECTED = {
    "a = min(n, 3)": ("no min", "min is not defined"),
    "a = max(c, 3)": ("no max", "max is not defined"),
    "a = abs(n)": ("no abs", "abs is not defined"),
    "print(n)": ("no print", "print is not defined"),
    "if c == 4: print(n)": ("no print", "print is not defined"),
    "for i in range(n): break": ("no break", "Break syntax"),
    "for i in range(n): continue": ("no continue", "Continue syntax"),
    "def inner(): pass": ("nested functions", "Nested functions"),
    "f = lambda: 0": ("no lambda", "Lambda syntax"),
    "(a := n)": ("no :=", "NamedExpr syntax"),
    "half(*[n])": ("unpacking", "Starred syntax"),
    "a = {1: 2}": ("literals", "Dict syntax"),
    "a = {1, 2}": ("literals", "Set syntax"),
    "try: pass\nfinally: pass": ("no try", "Try syntax"),
    "if n > 2: raise SIZE": ("no raise", "Raise syntax"),
    "del g": ("no del", "Delete syntax"),
    "global SIZE": ("no global", "Global syntax"),
    "match n:\n    case 1: pass": ("no match", "Match syntax"),
    "import math": ("no import", "Import syntax"),
    "from math import pi": ("no import", "ImportFrom syntax"),
    "a = [i for i in range(3)]": ("comprehensions", "ListComp syntax"),
    "a = {i for i in range(3)}": ("comprehensions", "SetComp syntax"),
    "a = {i: i for i in range(3)}": ("comprehensions", "DictComp syntax"),
    "a = list(i for i in range(3))": ("comprehensions", "GeneratorExp syntax"),
    "for i in (1, 2): pass": ("must be over range", "'Tuple' object"),
    "for i in range(n): pass\nelse: pass": ("an else", "else statement"),
    "while n < 0: pass\nelse: pass": ("an else", "else statement"),
    "for i in asc.static_range(n): pass": ("static_range", "interpreted as an integer"),
    "if n > 2: return": ("return cannot", "nested blocks"),
    "return n": ("cannot return", "cannot return"),
    "assert n > 0": ("An assert", "runtime value"),
    "a = b = n": ("only one =", "exactly one target"),
    "t.length += 1": ("in place", "AugAssign"),
    "a = n ** 2": ("no **", "Power operator"),
    "a = ~t.length": ("no ~", "Inversion operator"),
    "a = not DEBUG": ("no not", "__not__"),
    "a = c > 1 and c < 9": ("two constants", "logical_and"),
    "a = n > 1 or n < 0 or n == 1": ("two operands", "Chained boolean"),
    "a = 0 < n < 9": ("chained", "simple comparison"),
    "a = n in (1, 2)": ("no in", "Method for In"),
    "a = float(n)": ("no float()", "float() argument"),
    "a = int(g.get_value(0))": ("no int()", "int() argument"),
    "a = asc.bfloat16": ("extension", "bfloat16"),
    "a = asc.create_vec_index": ("extension", "create_vec_index"),
    "a = asc.pointer_cast(z, asc.int8)": ("extension", "pointer_cast"),
    "if n > 2: a = n\nelse: a = -n\ng.set_value(0, a)": ("ends with", "a is not defined"),
    "for i in range(n): pass\ng.set_value(0, i)": ("ends with", "i is not defined"),
    "a = 0\nfor i in range(n): a += i": ("asc.number", "different type"),
    "a = c\nif n > 2: a = n": ("asc.number", "different type"),
    "a = 0\nfor i in range(n): a = 1 - a\ng.set_value(0, a)": ("asc.number", "run passes"),
    "a = 0\nif n > 2: a = 5\ng.set_value(0, a)": ("asc.number", "run passes"),
    "a = n\nif n > 2: a = 3": ("sets it to a constant", "different type"),
    "a = n\nfor i in range(n): a = f + a\ng.set_value(0, a)": ("changes its type", "run passes"),
    "a = f if n > 2 else 0": ("one type", "inconsistent result types"),
    "if f: g.set_value(0, 1)": ("cannot be a condition", "float32 to int1"),
    "a = Marked().step(n)": ("A method cannot", "missing a required argument"),
    "asc.sync_all(is_aiv_only=False)": ("is_aiv_only=False", "is_aiv_only=True"),
    PAD.format("DataCopyExtParams(1, 12)", "DataCopyPadParams()"): ("goes only with", "def asc"),
    PAD.format("DataCopyParams(1, 12)", EXT_PAD): ("goes only with", "def asc"),
}

# A body, words of the remark, and a pattern in pyasc's Ascend C that shows the difference.
DIFFERENT = {
    "g.set_value(0, -(-n // 8))": ("towards zero", r"= v\d+ / c8_i32;"),
    "g.set_value(0, -t.length % 8)": ("towards zero", r"= v\d+ % c8_i32;"),
    "g.set_value(0, half(n) / 3)": ("gives an integer", r"int32_t v\d+ = v\d+ / c3_i32;"),
    "g.set_value(0, n * 0.5)": ("cut to an integer", r"SetValue\(v\d+, c0_i32\)"),
    "g.set_value(0, n * f)": ("cut to an integer", r"static_cast<int32_t>\(v\d+_f\)"),
    "for i in range(n, 0, -1): g.set_value(i, i)": ("negative step", r"< c0_i32; v\d+ \+= cm1"),
    "while n < 50:\n    g.set_value(n, n)\n    n += 1": (
        "first value of n",
        r"bool (v\d+) = v\d+_n < c50_i32;[^{]*while \(true\) {\s*if \(!\1\)",
    ),
    "store(g, c)\nstore(g, 77)": ("4 here, not 77", r"\A(?!.*77)"),
    "for i in asc.static_range(76, 78): store(g, i)": ("76 here, not 77", r"\A(?!.*77)"),
    "p = asc.MmadParams(16, 32, 77, cmatrix_init_val=False)": ("MmadParams", r"\A(?!.*77)"),
}

# Near misses of the rules above.
ACCEPTED = [
    "g.set_value(0, -(-SIZE // 8) + -(-c // z.dtype.sizeof()) + c**2 + ~c + int(c / 2))",
    "g.set_value(0, asc.ceildiv(n, 8) if n < 3 else n // 2)",
    "min = n\ng.set_value(0, min)",
    "if DEBUG: print(n)",
    "if c == 5: raise ValueError(c)",
    "if c == 4: a = n\nelse: a = 2\ng.set_value(0, a)",
    "if z.dtype.sizeof() == 4: store(g, 1)\nelse: store(g, 2)",
    "if c == 4: return\nprint(n)",
    "store(g, c)\nstore(g, value=4)",
    "if not n > 2: g.set_value(0, 1)",
    "if (c > 1 and n < 9) or n == 20: g.set_value(0, 1)",
    "assert c > 0",
    "a = asc.number(0, asc.int32)\nfor i in range(n): a += i\ng.set_value(0, a)",
    "a = asc.number(3, asc.float32) * 0.5 / 2",
    "a = 0\nif n > 2: a = 1\nelse: a = 2\ng.set_value(0, a)",
    "a = 0\nfor i in asc.static_range(c): a += i\ng.set_value(i, a)",
    "for i in range(n): a = i\nfor i in range(n): a = 2\na = n\ng.set_value(0, a)",
    "while g.get_value(0) == 0: g.set_value(1, n)",
    "p = asc.MmadParams(16, 32, 77, unit_flag=0, cmatrix_source=False, cmatrix_init_val=False)",
    PAD.format("DataCopyExtParams(1, 12)", EXT_PAD),
    PAD.format("DataCopyParams(1, 12)", "DataCopyPadParams()"),
    "if f > 0: g.set_value(0, f * n if n > 2 else 0.0)",
    "a = f\nfor i in range(n): a = a + i\ng.set_value(0, a / 2)",
    "g.set_value(0, n * t.unsigned + t.unsigned.cast(asc.int32) // 2)",
    "g.set_value(0, n.cast(asc.float32) * 0.5)",
    "if is_last(n, 8): g.set_value(0, smaller(c, 9))",
    "g.set_value(0, half(n) + half(4) + half(asc.get_block_idx()))",
    "g.set_value(0, (n > 2) & (n < 9))",
]

# What only running a line shows, since the lint does not know every type. As in REJECTED.
REJECTED_WHEN_RUN = {
    "g.set_value(0, t.unsigned * 2)": ("in uint32", "run passes"),
    "if t.unsigned == 2: g.set_value(0, 1)": ("in uint32", "run passes"),
    "g.set_value(0, asc.get_sub_block_num() * 2)": ("in uint64", "run passes"),
    "g.set_value(0, half(n))\ng.set_value(1, half(f))": ("must be int32", "run passes"),
    "g.set_value(0, -f)": ("negate", "materialization"),
    "a = f % 2": ("no % for", "not supported"),
    "a = n.cast(asc.float16)": ("int32 to float16", "int32 to float16"),
    "g.set_value(0, f.cast(asc.float16))": ("float16 to int32", "float16 to int32"),
    "g.set_value(0, t.unsigned.cast(asc.uint64))": ("uint32 to uint64", "run passes"),
    "a = n + 3000000000": ("does not fit", "3000000000"),
    "a = z + 3000000000": ("does not fit", "3000000000"),
    "a = (1, 2)[n - 7]": ("while compiling", "PlainValue"),
}

# As in DIFFERENT.
DIFFERENT_WHEN_RUN = {
    "g.set_value(0, smaller(n, 77))": ("always true", r"\A(?!.*77)"),
    "g.set_value(0, (n > 2) * 77)": ("only 0 or 1", r"\A(?!.*77)"),
    "g.set_value(0, f // 2)": ("does not round", r"float v\d+ = v\d+_f / c2_f32;"),
    "g.set_value(0, g.get_value(0) / 2)": ("gives an integer", r"= v\d+ / c2_i32;"),
    "g.set_value(0, 0.5 * g.get_value(0))": ("cut to an integer", r"SetValue\(v\d+, c0_i32\)"),
}

# An expression, its value, and the C++ that pyasc writes for it.
VALUES = {
    "(n - 10) // 2": (-1, r"int32_t v\d+ = v\d+ / c2_i32;"),
    "(n - 10) % 2": (-1, r"int32_t v\d+ = v\d+ % c2_i32;"),
    "half(-7)": (-3, r"cm3_i32"),
    "asc.ceildiv(n - 20, 4)": (-2, r"= v\d+ / c4_i32;"),
    "(n * 43).cast(asc.int8)": (45, r"static_cast<int8_t>"),
    "(f + 16777216) - 16777216": (2, r"float v\d+ = v\d+ - "),
    "(n.cast(asc.int64) << 40) >> 39": (14, r"int64_t v\d+ = v\d+ << c40_i64;"),
}

ENCLOSED = """
def make(size):
    @asc.jit
    def kernel(z: asc.GlobalAddress):
        a = size
    return kernel

LAUNCH = make(3), dict(z=np.zeros(8, np.int32))
"""
BFLOAT16 = {
    MODEL: "LAUNCH[1]['z'] = np.zeros(8, asc.bfloat16)",
    PYASC: "LAUNCH[1]['z'] = asc.runtime.jit.MockTensor(asc.DataType('bfloat16'))",
}


def whole_files(imports):
    """Rejected for what lies outside the body: (source, our words, pyasc's)."""
    return [
        (source("pass", imports) + ENCLOSED, "enclosing", "size is not defined"),
        ("from __future__ import annotations" + source("pass", imports), "text", "issubclass"),
        (source("pass", imports) + BFLOAT16[imports], "type of z", "bfloat16"),
        (source("half(asc.int32)", imports), "k is int32, which only", "DataType"),
        (source("pass", imports) + "LAUNCH[1]['n'] = None", "n is None", "NoneType"),
    ]
