"""Tells from text whether device code may use something that only a missing header declares."""

import re
from functools import lru_cache

from cudabuiltins.model.source import Source, decode, once_per_source
from cudabuiltins.readers.cuda.clang.files import included_source
from cudabuiltins.readers.cuda.clang.prelude import is_provided, is_toolkit_name
from cudabuiltins.readers.cuda.scan.includes import Includes
from cudabuiltins.readers.cuda.scan.outline import outline
from cudabuiltins.readers.cuda.text.lexing import KEYWORDS, REST_OF_LINE, code_of
from cudabuiltins.readers.languages import is_header

#: The headers of NVIDIA's libraries and of the system. No wrapper of the user's is in them.
_NVIDIA = re.compile(
    r"(?:crt|nv|nvtx3|cub|thrust|cooperative_groups|cuda/std)/.*|cuda/\w+"
    r"|(?:nvml|nvrtc|cuda_fp\d|cuda_profiler_api|cu(?:rand|blas|dnn|fft|sparse|solver)\w*)\.h"
)
_SYSTEM = re.compile(
    r"(?:sys|bits|linux)/.*|(?:pthread|dlfcn|omp|windows|process|endian|fcntl|getopt|signal|malloc|execinfo|mpi)\.h"
)
_ON_DEVICE = re.compile(rb"__device__|__global__|DEVICE(?:_?INLINE|_FUNC\w*)?\s++[A-Za-z_]")
_DIRECTIVE = re.compile(rb"\#(?!\s*define)" + REST_OF_LINE)
#: A name that is called or has members, or the type at the start of a declaration. A member is none.
_USED = re.compile(
    rb"(?<![\w.>:])([A-Za-z_]\w*+)(?:\s*+(?:\(|::|<[^;{}]*?>\s*+[(\w:])|[\s&*]++\w++\s*+[;=({,)\[])"
)
#: A name after a type or a keyword.
_DECLARED = re.compile(
    rb"(?<=[\w>])(?<![ >]>)(?<!return)(?<!else)(?<!\bdo)(?<!\bnew)(?:[ \t]++[*&]*+|[*&]++[ \t]++)(\w++)"
)
#: A name after an attribute with arguments.
_AFTER_ATTRIBUTE = re.compile(rb"__(?:launch_bounds|cluster_dims|maxnreg|align)__\s*\([^;{}]*?\)\s*(?=(\w+))")


def is_nvidias(header: str) -> bool:
    return _NVIDIA.fullmatch(header) is not None


def may_hold_wrappers(header: str) -> bool:
    """Whether a missing header may be one that declares the user's own device functions."""
    return not (is_provided(header) or is_nvidias(header) or _SYSTEM.fullmatch(header))


def device_code_may_need_missing_header(includes: Includes) -> bool:
    """Whether device code, in the file or near a source, uses a name that nothing found declares."""
    if not any(map(may_hold_wrappers, includes.missing)):
        return False
    undeclared = set(_undeclared_in_device_code(includes.source))
    if not is_header(includes.source.path):
        near = [
            included_source(path) for path in includes.own_headers if not includes.is_library_header(path)
        ]
        undeclared.update(*map(_undeclared_in_device_code, near))
        undeclared -= declared_names(includes.source) if undeclared else set()
    for path in includes.headers:
        if not undeclared:
            break
        undeclared -= _declared_in_header(path)
    return bool(undeclared)


@once_per_source
def _undeclared_in_device_code(source: Source) -> set[bytes]:
    if not _ON_DEVICE.search(source.data):
        return set()
    code = _DIRECTIVE.sub(lambda line: b" " * len(line[0]), code_of(source))
    declarations = outline(source)
    parts = [code] if declarations is None else [code[each.start : each.end] for each in declarations]
    used = {name for part in parts if _ON_DEVICE.search(part) for name in _USED.findall(part)}
    unknown = {name for name in used - KEYWORDS if not is_toolkit_name(decode(name))}
    return unknown and unknown - declared_names(source)


@once_per_source
def declared_names(source: Source) -> frozenset[bytes]:
    """The names that a file seems to declare, at any depth."""
    return frozenset(_DECLARED.findall(code_of(source)) + _AFTER_ATTRIBUTE.findall(code_of(source)))


@lru_cache(maxsize=1 << 14)
def _declared_in_header(path: str) -> frozenset[bytes]:
    return declared_names(included_source(path))
