"""Seeded kernels whose copies have computed operands and stand under guards, loops, stops and helpers.

Every guard depends on the thread and the iteration alone, so one launch shows each fault that exists.
"""

import random
from typing import NamedTuple

HEAD = """\
#include <cassert>
__device__ __forceinline__ void copy(void *to, const void *from, int bytes) {
  unsigned at = __cvta_generic_to_shared(to);
  asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(at), "l"(from), "r"(bytes) : "memory");
  asm volatile("cp.async.wait_all;" ::: "memory");
}
__device__ __forceinline__ void copy_if_aligned(char *to, const void *from, int bytes) {
  if (__isShared(to) && (size_t)to % 8 == 0) copy(to, from, bytes);
}
__device__ __forceinline__ void copy_if_small(void *to, const void *from, int bytes) {
  int steps = 0;
  for (int left = bytes; left > 0 && steps < 3; left -= 4) ++steps;
  if (bytes >= 0 && steps <= 2) copy(to, from, bytes);
}
__device__ __forceinline__ void leave_unless(bool stays) { if (!stays) asm volatile("exit;"); }
__device__ __forceinline__ int at_most(int x, int limit) { if (x > limit) return limit; return x; }
__device__ __forceinline__ void halve(int &value) { value /= 2; }
"""


class Kernel(NamedTuple):
    name: str
    text: str
    threads: int


class _Writer:
    def __init__(self, rng):
        self.rng = rng
        self.names = ["t", "a", "b"]
        self.loops = 0

    def number(self):
        return self.rng.choice([0, 1, 2, 3, 4, 7, 8, 8, 12, 16, 31])

    def value(self, depth=2):
        pick = self.rng.choice
        if depth == 0 or self.rng.random() < 0.2:
            return pick([*self.names, "t", str(self.number())])
        a, b, n = self.value(depth - 1), self.value(depth - 1), self.number()
        return pick(
            [
                *(f"({a} + {b})", f"({a} - {b})", f"({a} * {n})", f"({a} / {n + 1})", f"({a} % {n + 1})"),
                *(f"({a} & {n})", f"({a} | {n})", f"({a} ^ {n})", f"({a} >> {n % 4})", f"({a} & ~{n})"),
                *(f"min({a}, {b})", f"max({a}, {b})", f"at_most({a}, {n})", f"(int)(unsigned char)({a})"),
                *(f"(int)((unsigned){a} % {n + 1}u)", f"({self.condition(depth - 1)} ? {a} : {b})"),
            ]
        )

    def condition(self, depth=1):
        pick = self.rng.choice
        simple = f"{self.value(depth)} {pick(['<', '<=', '==', '!=', '>', '>='])} {self.number()}"
        if depth == 0 or self.rng.random() < 0.6:
            return f"({simple})"
        return pick(
            [f"({simple} && {self.condition(0)})", f"({simple} || {self.condition(0)})", f"(!({simple}))"]
        )

    def assignment(self):
        name, value = self.rng.choice("ab"), self.value(1)
        forms = [f"{name} = {value};", f"{name} += {value};", f"{name} *= {self.number() % 5};", f"{name}++;"]
        rare = [
            f"({name} += 1) *= 8;",
            f"halve({name});",
            f"[&] {{ {name} = {value}; }}();",
            f"a = b = {value};",
        ]
        return self.rng.choice(forms * 3 + rare)

    def stop(self):
        condition = self.condition()
        forms = [
            f"if {condition} return;",
            f'if {condition} asm volatile("exit;");',
            f"leave_unless({condition});",
        ]
        return self.rng.choice(
            forms + [f"if {condition} break;", f"if {condition} continue;"] * bool(self.loops)
        )

    def copy(self):
        """One operand may be wrong. The others are right, so that a run cannot stop at another fault."""
        to, size = "tile + 8 * t", "8"
        match self.rng.choice(["size", "alignment", "bounds"]):
            case "size":
                size = self.value()
            case "alignment":
                to = f"tile + 16 * t + ({self.value()} & 7)"
            case "bounds":
                to = f"tile + 8 * {self.value()}"
        return f"{self.rng.choice(['copy'] * 4 + ['copy_if_aligned', 'copy_if_small'])}({to}, in, {size});"

    def block(self, depth, last):
        """Some statements, of which `last` writes the last."""
        before = [self.statement(depth) for _ in range(self.rng.randint(0, 2))]
        inner = self.compound(depth, lambda: self.block(depth - 1, last)) if depth else last()
        return " ".join([*before, inner, self.statement(0) if self.loops else ""])

    def statement(self, depth):
        if depth and self.rng.random() < 0.4:
            return self.compound(depth, lambda: self.block(0, self.assignment))
        return self.assignment() if self.rng.random() < 0.7 else self.stop()

    def compound(self, depth, body):
        kind = self.rng.choice(["if", "else", "for", "for", "do", "switch"])
        if kind == "if":
            return f"if {self.condition()} {{ {body()} }}"
        if kind == "else":
            return f"if {self.condition()} {{ {self.assignment()} }} else {{ {body()} }}"
        if kind == "switch":
            first = self.assignment() + self.rng.choice(["", " break;"])
            cases = f"case 0: {first} case 1: {{ {body()} }} break; default: a = 8;"
            return f"switch ({self.value(1)} & 3) {{ {cases} }}"
        return self.loop(kind, f"i{depth}{len(self.names)}", body)

    def loop(self, kind, name, body):
        start, end, step = (
            self.rng.choice(["0", "1", "t % 4"]),
            self.rng.randint(1, 9),
            self.rng.randint(1, 3),
        )
        self.names.append(name)
        self.loops += 1
        inner = body()
        self.names.pop()
        self.loops -= 1
        if kind == "for":
            return f"for (int {name} = {start}; {name} < {end}; {name} += {step}) {{ {inner} }}"
        return f"{{ int {name} = {start}; do {{ {inner} }} while (({name} += {step}) < {end}); }}"


def generate(seed, count):
    rng = random.Random(seed)
    for index in range(count):
        writer, threads = _Writer(rng), rng.choice([4, 16, 32, 32])
        start = f"int t = threadIdx.x, a = {writer.number()}, b = t;"
        body = writer.block(rng.randint(0, 2), writer.copy)
        head = f'extern "C" __global__ void __launch_bounds__({threads}) k{index}(const char *in)'
        yield Kernel(
            f"k{index}", f"{head} {{ __shared__ __align__(16) char tile[512]; {start} {body} }}\n", threads
        )
