"""A replayed launch leaves the memory that a run would."""

import random

import numpy as np
import pytest

from cudabuiltins.emulator.device.memory import Device
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.host.journal import Journal
from cudabuiltins.host.kernels import Module
from cudabuiltins.host.launcher import Launcher
from cudabuiltins.host.session import Session

#: `to[at] = (from[index] + keep * to[at]) % 4`, for `at` of 1,500 times the thread's number.
PTX = b"""
.version 8.0
.target sm_80
.address_size 64
.entry step(.param .u64 to, .param .u64 from, .param .u64 index, .param .u64 keep) {
  .reg .u64 a, b, i, k;
  .reg .u32 t, x, y, z;
  ld.param.u64 a, [to]; ld.param.u64 b, [from]; ld.param.u64 i, [index]; ld.param.u64 k, [keep];
  mov.u32 t, %tid.x; mad.wide.u32 a, t, 6000, a; mad.lo.u64 b, i, 4, b; cvt.u32.u64 z, k;
  ld.global.u32 x, [b]; ld.global.u32 y, [a];
  mad.lo.u32 x, y, z, x; and.b32 x, x, 3;
  st.global.u32 [a], x;
}
"""


@pytest.mark.parametrize("is_told_of_writes", [False, True])
def test_against_numpy(tmp_path, is_told_of_writes):
    rng, device = random.Random(1), Device()
    session = Session(str(tmp_path), "", None, (), (), (), 1, None, 0, False, False, False)
    launcher = Launcher(session, Journal(tmp_path / "journal"), device, 0 if is_told_of_writes else np.inf)
    kernel, arrays, wanted = (
        Module(device, PTX, "").kernel("step"),
        np.zeros((2, 3000), "u4"),
        np.zeros((2, 3000), "u4"),
    )
    bases = [device.allocate("", each).base for each in arrays]
    replayed = 0
    for _ in range(3000):
        to, index, keep = rng.randrange(2), rng.choice([0, 1500]), rng.randrange(2)
        if rng.random() < 0.3:
            at = rng.choice([0, 700, 1500])
            arrays[to, at] = wanted[to, at] = rng.randrange(2)
            if is_told_of_writes:
                launcher.replays.note_write(bases[to])
            continue
        parameters = np.array([bases[to], bases[1 - to], index, keep], "u8").tobytes()
        replayed += not launcher.launch(
            kernel, Launch((1, 1, 1), (2, 1, 1), 0), parameters
        ).entry.instructions
        wanted[to, ::1500] = (wanted[1 - to, index] + keep * wanted[to, ::1500]) % 4
        assert np.array_equal(arrays, wanted)
    assert replayed > 50
