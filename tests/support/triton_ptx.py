"""Launches the kernels that Triton compiled for `fixtures/hopper`, and their model-labelled mutants."""

import json

import margins
import numpy as np

import cudabuiltins

FOLDER = margins.FIXTURES / "hopper"
KERNELS = {each["name"]: each for each in json.loads((FOLDER / "manifest.json").read_text())}
_TYPES = {
    "f16": np.float16,
    "f32": np.float32,
    "u8": np.uint8,
    "i8": np.int8,
    "i32": np.int32,
    "i64": np.int64,
}
#: The bits of -2 to 2 as `e4m3`.
_SMALL_FLOATS = np.array([0xC0, 0xB8, 0, 0x38, 0x40], np.uint8)


def launch(kernel, path=None, run=cudabuiltins.run, **options):
    """The run, and whether its output equals the reference."""
    rng, values, arrays = np.random.default_rng(0), {}, {}
    for each in kernel["buffers"]:
        numbers = rng.integers(-2, 3, each["shape"]) * (each["fill"] == "small-ints")
        values[each["buffer"]] = numbers.astype(float)
        is_small = "e4m3" in each["dtype"]
        arrays[each["buffer"]] = (
            _SMALL_FLOATS[numbers + 2] if is_small else numbers.astype(_TYPES[each["dtype"]])
        )
    args = dict(_argument(each, at, arrays) for at, each in enumerate(kernel["params"]))
    shape = {name: kernel[name] for name in ("grid", "block", "cluster")}
    smem = kernel["dynamic_shared_bytes"]
    result = run(path or FOLDER / kernel["file"], smem=smem, args=args, **shape, **options)
    reference = eval(kernel["reference"], {"np": np}, values)
    return result, np.abs(result.buffers[kernel["output"]] - reference).max() <= kernel["tolerance"]


def _argument(parameter, at, arrays):
    if fields := parameter.get("tensor_map"):
        swizzle = int(fields["swizzle"][:-1]) if fields["swizzle"].endswith("B") else 0
        return fields["buffer"], cudabuiltins.TensorMap(
            arrays[fields["buffer"]], fields["box"][::-1], swizzle
        )
    if "buffer" in parameter:
        return parameter["buffer"], arrays[parameter["buffer"]]
    return f"p{at}", _TYPES[parameter["dtype"]](parameter["scalar"]) if "scalar" in parameter else None


def mutated(kernel, mutant, folder):
    lines = (FOLDER / kernel["file"]).read_text().split("\n")
    assert lines[mutant["line"] - 1].split() == mutant["was"].split()
    lines[mutant["line"] - 1] = mutant["becomes"]
    path = folder / kernel["file"]
    path.write_text("\n".join(lines))
    return path
