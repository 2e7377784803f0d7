"""The verdicts on generated kernels, against a reference that builds the whole happens-before graph."""

import random
from collections import Counter, defaultdict
from itertools import combinations
from typing import NamedTuple

import cudabuiltins

THREADS, WORDS, CHANNELS, CASES = (0, 1, 32, 33, 64), 2, 16, 1500
NO_RACES = ("unwritten-read", "unread-copy", "in-flight-at-exit")
HEAD = f"""
.version 8.0
.target sm_90
.address_size 64
.entry kernel(.param .u64 in, .param .u64 out) {{
.shared .align 16 .b32 tile[{WORDS}]; .shared .align 16 .b32 flags[{CHANNELS}];
.shared .align 16 .b64 bars[{CHANNELS}];
.reg .pred p, q; .reg .b32 t, w, x; .reg .b64 from, to;
mov.u32 t, %tid.x; shr.u32 w, t, 5; ld.param.u64 from, [in]; ld.param.u64 to, [out]; setp.eq.u32 p, t, 0;
"""
HEAD += "".join(f"@p st.shared.u32 [tile+{4 * at}], -1;" for at in range(WORDS))
HEAD += "".join(
    f"@p st.shared.u32 [flags+{4 * at}], 0; @p mbarrier.init.shared.b64 [bars+{8 * at}], 1;"
    for at in range(CHANNELS)
)
HEAD += "bar.sync 0;\n"


class Access(NamedTuple):
    node: int
    place: tuple[str, int]
    writes: bool
    is_copy: bool


class Kernel:
    """Each step adds its PTX and its part of the graph.

    No step waits for a later one, so none can deadlock.
    """

    def __init__(self, rng):
        self.rng, self.lines, self.accesses = rng, [], []
        self.before = []  # For each node, all that happens before it.
        self.last = dict.fromkeys(THREADS)
        self.copies, self.groups, self.open = defaultdict(list), defaultdict(list), defaultdict(list)
        #: Each thread's last fence, and what its next fence acquires.
        self.fence, self.seen = dict.fromkeys(THREADS), defaultdict(list)
        self.channels = iter(range(CHANNELS))

    def node(self, *earlier):
        known = [each for each in earlier if each is not None]
        self.before.append(set(known).union(*(self.before[each] for each in known)))
        return len(self.before) - 1

    def step(self, thread, text, *earlier):
        self.lines.append(f"{{ setp.ne.u32 p, t, {thread}; @p bra skip; {text} skip: }}")
        self.last[thread] = self.node(self.last[thread], *earlier)
        return self.last[thread]

    def access(self, thread):
        word, kind = self.rng.randrange(WORDS), self.rng.choice(["load", "store", "copy", "copy", "source"])
        tile, source, value = f"[tile+{4 * word}]", f"[from+{4 * word}]", 1000 + len(self.lines)
        if kind == "copy":
            node = self.node(self.step(thread, f"cp.async.ca.shared.global {tile}, {source}, 4;"))
            self.accesses += [
                Access(node, ("tile", word), True, True),
                Access(node, ("in", word), False, True),
            ]
            self.copies[thread].append(node)
            self.open[thread].append(node)
            return
        text = {
            "load": f"ld.shared.u32 x, {tile}; st.global.u32 [to+{4 * thread}], x;",
            "store": f"st.shared.u32 {tile}, {value};",
            "source": f"st.global.u32 {source}, {value};",
        }[kind]
        place = ("in" if kind == "source" else "tile", word)
        self.accesses.append(Access(self.step(thread, text), place, kind != "load", False))

    def commit(self, thread):
        self.step(thread, "cp.async.commit_group;")
        self.groups[thread].append(self.open.pop(thread, []))

    def wait(self, thread):
        if self.rng.random() < 0.8:
            self.commit(thread)
        groups, allowed = self.groups[thread], self.rng.choice([0, 0, 0, 1])
        done = groups[: max(len(groups) - allowed, 0)]
        self.step(thread, f"cp.async.wait_group {allowed};", *(copy for group in done for copy in group))

    def meet(self, text, arriving, waiting):
        self.lines.append(text)
        node = self.node(*(self.last[each] for each in THREADS if each // 32 in arriving))
        self.last |= {each: node for each in THREADS if each // 32 in waiting}

    def barrier(self, thread, other):
        own, theirs, number = thread // 32, other // 32, 1 + next(self.channels) % 15
        if self.rng.random() < 0.3:
            self.meet("bar.sync 0;", range(3), range(3))
        elif own == theirs:
            self.meet(f"setp.eq.u32 p, w, {own}; @p bar.warp.sync -1;", [own], [own])
        else:
            how = self.rng.choice(["sync", "arrive"])
            text = (
                f"setp.eq.u32 p, w, {own}; @p bar.{how} {number}, 64; setp.eq.u32 p, w, {theirs}; @p "
                f"bar.sync {number}, 64;"
            )
            self.meet(text, [own, theirs], [own, theirs] if how == "sync" else [theirs])

    def pass_fence(self, thread):
        self.fence[thread] = self.step(thread, "fence.acq_rel.cta;", *self.seen[thread])

    def signal(self, thread, other):
        """A message through a flag or an mbarrier. Each side may be relaxed, and may have a fence."""
        at, is_flag = next(self.channels), self.rng.random() < 0.5
        sending, taking = (self.rng.choice([strong, strong, "relaxed"]) for strong in ("release", "acquire"))
        if self.rng.random() < 0.3:
            self.pass_fence(thread)
        if is_flag:
            sent = self.step(thread, f"st.{sending}.cta.shared.u32 [flags+{4 * at}], 1;")
            test = f"ld.{taking}.cta.shared.u32 x, [flags+{4 * at}]; setp.ne.u32 q, x, 0;"
        else:
            sent = self.step(thread, f"mbarrier.arrive.{sending}.cta.shared.b64 _, [bars+{8 * at}];")
            test = f"mbarrier.try_wait.parity.{taking}.cta.shared.b64 q, [bars+{8 * at}], 0;"
        released = [sent if sending == "release" else self.fence[thread]]
        self.seen[other] += released
        self.step(other, f"again: {test} @!q bra again;", *(released if taking == "acquire" else ()))
        if self.rng.random() < 0.3:
            self.pass_fence(other)

    def hand_over(self, thread, other):
        at = 8 * next(self.channels)
        self.step(thread, f"cp.async.mbarrier.arrive.noinc.shared.b64 [bars+{at}];")
        node = self.step(
            other, f"again: mbarrier.try_wait.parity.shared.b64 q, [bars+{at}], 0; @!q bra again;"
        )
        self.before[node].update(self.copies[thread])  # It publishes the copies, and nothing else.

    def is_ordered(self, a, b):
        """What follows a write to a place also follows the accesses to it that came before that write."""
        between = (
            each for each in self.accesses if each.place == a.place and each.writes and a.node < each.node
        )
        return a.node in self.before[b.node] or any(
            each.node in self.before[b.node] and self.is_ordered(a, each) for each in between
        )

    def has_race(self):
        return any(
            a.place == b.place
            and (a.writes or b.writes)
            and (a.place[0] == "tile" or a.is_copy or b.is_copy)
            and not self.is_ordered(a, b)
            for a, b in combinations(self.accesses, 2)
        )


def generated(rng):
    """A chain of accesses, each of which most often tries to order itself after the last."""
    kernel, thread = Kernel(rng), rng.choice(THREADS)
    for _ in range(rng.randrange(2, 7)):
        kernel.access(thread)
        other = rng.choice(THREADS)
        if rng.random() < 0.8:
            kernel.wait(thread)
        for _ in range(rng.choice([0, 1, 1, 1, 2])):
            rng.choice([kernel.barrier, kernel.barrier, kernel.signal, kernel.signal, kernel.hand_over])(
                thread, other
            )
        thread = other
    return kernel


def test_verdicts(tmp_path):
    rng, path, verdicts = random.Random(1), tmp_path / "kernel.ptx", Counter()
    for case in range(CASES):
        kernel = generated(rng)
        path.write_text(HEAD + "\n".join(kernel.lines) + "\n}")
        result = cudabuiltins.run(path, block=96, args=f"in:i32[{WORDS}]=iota out:i32[96]=0", seed=case % 9)
        # A race that no result depends on is a note.
        races = [each for each in result.findings if each.rule not in NO_RACES]
        assert bool(races) == kernel.has_race(), (case, kernel.lines, result.findings)
        assert result.verdict != "incomplete"
        verdicts[result.verdict] += 1
    assert min(verdicts["clean"], verdicts["faulty"]) > CASES // 4
