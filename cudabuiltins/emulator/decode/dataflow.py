"""The registers that an operation reads and writes."""

from cudabuiltins.emulator.operations import Code, Op


def written_by(op: Op, lists: list[int]) -> list[int]:
    listed = lists[op.first : op.first + op.count]
    if op.code in (Code.LOAD, Code.REARRANGE, Code.SHUFFLE, Code.TENSOR_LOAD):
        return [op.d, *listed]
    if op.code == Code.MULTIPLY_MATRICES:
        return listed[-(listed[0] * listed[1] * min(op.width, 32) // 1024) :]
    if op.code == Code.GROUP_MULTIPLY:
        return listed[5 + listed[4] :]
    return [op.d, op.d + 1] if op.code == Code.CANCEL else [op.d]


def read_by(op: Op, lists: list[int]) -> list[int]:
    read = [op.a, op.b, op.c, op.e] if op.guard < 0 else [op.a, op.b, op.c, op.e, op.guard]
    if op.code == Code.GROUP_MULTIPLY:
        return read + lists[op.first + 5 : op.first + op.count]
    if op.code in (Code.STORE, Code.TENSOR_STORE, Code.BULK_LOAD, Code.BULK_STORE, Code.SIGNALLED_STORE):
        return read + lists[op.first : op.first + op.count]
    if op.code == Code.MULTIPLY_MATRICES:
        return read + lists[op.first + 5 : op.first + op.count - len(written_by(op, lists))]
    return [*read, *range(op.a, op.a + 4)] if op.code == Code.REARRANGE else read
