"""Seeded builtin calls, one to a line: builtin x arguments x wrapping."""

from typing import NamedTuple

from cudabuiltins.isa.builtins import BUILTINS, COPIES
from cudabuiltins.isa.operations import Role, Space

HEAD = """\
#define SHARED __attribute__((address_space(3)))
#define GLOBAL __attribute__((address_space(1)))
#ifdef __cplusplus
#define DEVICE __attribute__((device))
typedef long word;
enum class Wide : long { four = 4 };
enum class Plain { four = 4 };
#else
#define DEVICE
typedef long long word;
#endif
#define PARAMS SHARED void *d, SHARED float *df, const SHARED void *cd, volatile SHARED int *vd, \\
  const GLOBAL void *s, GLOBAL float *sf, void *p, const float *cp, word *b, SHARED word *sb, \\
  const word *cb, unsigned long *ub, int n, unsigned u, short h, long l, float f, word st
#define ARGS d, df, cd, vd, s, sf, p, cp, b, sb, cb, ub, n, u, h, l, f, st
#define SAME(x) x
#define APPLY(name, ...) name(__VA_ARGS__)
enum { TWO = 2 };
struct Pair { int first, second; };
"""

_SHARED = ["d", "df", "df + 4", "(SHARED void *)p", "&df[4 * n]", "SAME(d)", "(d)"]
_GLOBAL = ["s", "sf", "sf + 4", "(const GLOBAL void *)cp", "(GLOBAL char *)p + 16"]
_INTEGERS = ["1", "TWO", "1 + 2", "(int)sizeof(int)", "n", "u", "h", "n ? 4 : 2", "'\\3'", "4u", "(int)l"]
_WIDE = ["l", "sizeof(int)", "4L", "f", "2.0", "4294967297LL"]
_ANY = [*_SHARED, *_GLOBAL, *_INTEGERS, *_WIDE, "cd", "vd", "p", "cp", "b", "sb", "cb", "ub", "0", "(void)0"]
_CXX_ONLY = ["nullptr", "Wide::four", "Plain::four", "true"]
_RIGHT = {
    Role.DST: _SHARED,
    Role.SRC: _GLOBAL,
    Role.SRC_SIZE: [*_INTEGERS, "0"],
    Role.PENDING: ["0", "1", "TWO", "TWO * 3 - 1", "sizeof(int)", "7L", "n", "k", "1.5", "TWO > 1 ? 3 : 4"],
    Role.EXPECTED: _INTEGERS + _WIDE,
    Role.COUNT: _INTEGERS + _WIDE,
    Role.STATE: ["st", "5", "n"],
}

_BODIES = [
    *["{call};"] * 6,
    "if (n) {{ {call}; }}",
    "for (int i = 0; i < n; ++i) {call};",
    "do {{ {call}; }} while (0);",
    "if (0) {call};",
    "if (k == 3) {call};",
    "while (0) {call};",
    "int z = 0; if (z) {call};",
    "return; {call};",
    "switch (n) {{ case 1: {call}; break; default: break; }}",
    "0 ? (void){call} : (void)0;",
    "SAME({call});",
]
_FUNCTIONS = [
    *["DEVICE void f{i}(PARAMS) {{ {body} }}"] * 4,
    "static DEVICE void f{i}(PARAMS) {{ {body} }}",
    "static inline DEVICE void f{i}(PARAMS) {{ {body} }} DEVICE void g{i}(PARAMS) {{ f{i}(ARGS); }}",
]
_CXX_FUNCTIONS = [
    "void f{i}(PARAMS) {{ {body} }}",
    "__attribute__((host)) DEVICE void f{i}(PARAMS) {{ {body} }}",
    "__attribute__((host)) DEVICE inline void f{i}(PARAMS) {{ {body} }}",
    "template <int N> DEVICE void f{i}(PARAMS) {{ {body} }}",
    "template <int N> DEVICE void f{i}(PARAMS) {{ {body} }} DEVICE void g{i}(PARAMS) {{ f{i}<2>(ARGS); }}",
    "template <class T> struct S{i} {{ static DEVICE void f(PARAMS) {{ {body} }} }}; "
    "DEVICE void g{i}(PARAMS) {{ S{i}<int>::f(ARGS); }}",
    "DEVICE void f{i}(PARAMS) {{ auto run = [&] {{ {body} }}; run(); }}",
    "DEVICE void f{i}(PARAMS) {{ auto run = [&](auto) {{ {body} }}; run(1); }}",
    "namespace n{i} {{ struct S {{ DEVICE void f(PARAMS); }}; DEVICE void S::f(PARAMS) {{ {body} }} }}",
]


class Case(NamedTuple):
    text: str
    #: Whether its one call has a type that Clang lets through as `src_size`, to emit invalid IR.
    invalid_src_size: bool


def generate(rng, index, plain_c):
    builtin = rng.choice(COPIES if rng.random() < 0.4 else list(BUILTINS.values()))
    anything = _ANY if plain_c else _ANY + _CXX_ONLY
    arguments = [
        rng.choice(anything if rng.random() < 0.15 else _right(param))
        for param in builtin.params
        if not param.optional or rng.random() < 0.6
    ]
    if rng.random() < 0.06:
        arguments += rng.choices(_INTEGERS, k=rng.randint(1, 2))
    elif rng.random() < 0.05:
        arguments = arguments[:-1]
    name = builtin.name if rng.random() < 0.98 else builtin.name + "_x"
    listed = ", ".join(arguments)
    call = f"APPLY({name}, {listed})" if rng.random() < 0.1 else f"{name}({listed})"
    body = "const int k = 2; " + rng.choice(_BODIES).format(call=call)
    function = rng.choice(_FUNCTIONS if plain_c else _FUNCTIONS + _CXX_FUNCTIONS)
    third = arguments[2] if builtin.size and len(arguments) == 3 else "0"
    return Case(function.format(i=index, body=body), third not in (*_INTEGERS, "0", "Plain::four", "true"))


def _right(param):
    if param.role is Role.BARRIER:
        return ["sb", "sb + 1", "(SHARED word *)b"] + ["b", "&b[n]"] * (param.space is Space.GENERIC)
    return _RIGHT[param.role]
