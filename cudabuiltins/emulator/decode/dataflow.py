"""The registers that an operation reads and writes."""

from cudabuiltins.emulator.operations import Code, Op


def written_by(op: Op, lists: list[int]) -> list[int]:
    listed = lists[op.first : op.first + op.count]
    if op.code in (Code.LOAD, Code.REARRANGE, Code.SHUFFLE):
        return [op.d, *listed]
    if op.code == Code.MULTIPLY_MATRICES:
        return listed[-(listed[0] * listed[1] * min(op.width, 32) // 1024) :]
    return [op.d]


def read_by(op: Op, lists: list[int]) -> list[int]:
    read = [op.a, op.b, op.c, op.e] if op.guard < 0 else [op.a, op.b, op.c, op.e, op.guard]
    if op.code == Code.STORE:
        return read + lists[op.first : op.first + op.count]
    if op.code == Code.MULTIPLY_MATRICES:
        return read + lists[op.first + 5 : op.first + op.count - len(written_by(op, lists))]
    return [*read, *range(op.a, op.a + 4)] if op.code == Code.REARRANGE else read
