"""Reads a compiler's command line as nvcc or Clang does. Nothing in it is ever run."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cudabuiltins.isa.targets import ARCHES, Arch, parse_arch, parse_ptx_version
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import STANDARD, Dialect, Options
from cudabuiltins.model.source import Source, decode

_MOST_NESTING = 8


def _kinds(**spellings: str) -> dict[str, str]:
    return {option: kind for kind, options in spellings.items() for option in options.split()}


#: The options that take a value, by what the value is. Those of kind `skip` only must not be misread.
_GCC_OPTIONS = _kinds(
    include="-I --include-directory",
    quote="-iquote",
    system="-isystem -cxx-isystem",
    late="-idirafter --include-directory-after",
    define="-D --define-macro",
    undefine="-U --undefine-macro",
    forced="-include --include",
    macros="-imacros --imacros",
    std="-std --std",
    arch="--cuda-gpu-arch --offload-arch -march",
    no_arch="--no-cuda-gpu-arch --no-offload-arch",
    feature="--cuda-feature -target-feature",
    later="-Xclang -Xpreprocessor",
    skip="-include-pch -isystem-after -Xarch_host -Xlinker -Xassembler -Xcuda-ptxas -Xcuda-fatbinary -mllvm",
)
_NVCC_OPTIONS = _kinds(
    include="-I --include-path",
    system="-isystem --system-include",
    define="-D --define-macro",
    undefine="-U --undefine-macro",
    forced="-include --pre-include",
    std="-std --std",
    arch="-arch --gpu-architecture",
    code="-code --gpu-code",
    gencode="-gencode --generate-code",
    host="-Xcompiler --compiler-options",
    skip="""-Xptxas --ptxas-options -Xlinker --linker-options -Xnvlink --nvlink-options -Xcudafe -Xcicc
        -Xfatbin -Xarchive --archive-options --run-args""",
    rdc="-rdc --relocatable-device-code",
    ftz="-ftz --ftz",
    fmad="-fmad --fmad",
    prec_div="-prec-div --prec-div",
    prec_sqrt="-prec-sqrt --prec-sqrt",
)
#: The flags that change what nvcc compiles and name no file or program, each in its one usual spelling.
_NVCC_SWITCHES = {
    **dict.fromkeys(
        ("--extended-lambda", "-extended-lambda", "--expt-extended-lambda", "-expt-extended-lambda"),
        "--extended-lambda",
    ),
    **dict.fromkeys(("--expt-relaxed-constexpr", "-expt-relaxed-constexpr"), "--expt-relaxed-constexpr"),
    **dict.fromkeys(("--use_fast_math", "-use_fast_math"), "--use_fast_math"),
    **dict.fromkeys(("-dc", "--device-c"), "-rdc=true"),
    **dict.fromkeys(("-G", "--device-debug"), "-G"),
}
_NVCC_BOOLEANS = ("rdc", "ftz", "fmad", "prec_div", "prec_sqrt")
_ONE_TARGET_ONLY = {"-ptx", "--ptx", "-cubin", "--cubin"}
_ONLY_IN_NVCC = re.compile(r"-gencode|--generate-code|-Xcompiler|--options-file|-arch=(?:sm|compute|all)")
_ONLY_IN_CUDA_CLANG = re.compile(r"--cuda-|--offload-arch|-?x?cuda$")
#: What `-arch=all` stands for in CUDA 13.
_ALL_ARCHES = [arch for arch in ARCHES if arch.number >= 75 and not arch.suffix and arch.number != 101]
#: An item of one of nvcc's lists. A comma in double quotes or after a backslash does not end it.
_LIST_ITEM = re.compile(r'(?:\\.|"(?:\\.|[^"\\])*"|[^,])+')

Values = defaultdict[str, list[str]]


def read_command(words: list[str], folder: str) -> Options:
    """The options of a command that runs in `folder`."""
    words = list(_with_files_expanded(words, folder))
    before_flags = next((at for at, word in enumerate(words) if word.startswith("-")), len(words))
    programs = " ".join(map(os.path.basename, words[:before_flags]))
    if "nvcc" in programs or ("clang" not in programs and any(map(_ONLY_IN_NVCC.match, words))):
        return _read_nvcc(words[before_flags:], folder)
    return _read_clang(words[before_flags:], folder)


def _with_files_expanded(words: Iterable[str], folder: str, depth: int = 0) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        option, _, value = word.partition("=")
        if option in ("--options-file", "-optf"):
            names = _items(value or next(rest, ""))
        elif word.startswith("@"):
            names = [word[1:]]
        else:
            yield word
            continue
        if depth >= _MOST_NESTING:
            raise Error(f"option files nest deeper than the limit of {_MOST_NESTING}")
        for name in names:
            yield from _with_files_expanded(_words_of_file(folder, name), folder, depth + 1)


def _words_of_file(folder: str, name: str) -> list[str]:
    try:
        return shlex.split(decode(Source.read(os.path.join(folder, name)).data))
    except Error as error:
        raise Error(f"{name}: {error}") from None


def _items(value: str) -> list[str]:
    return [re.sub(r'\\([,"\\])', r"\1", item) for item in _LIST_ITEM.findall(value)]


def _read_clang(words: list[str], folder: str) -> Options:
    values = _gcc_values(words)
    arches: set[Arch] = set()
    for flag in values["arches"]:
        if flag == "-all":
            arches.clear()
        elif flag.startswith("-"):
            arches -= _arches_in(flag)
        else:
            arches |= _arches_in(flag)
    versions = []
    for feature in re.findall(r"\+ptx\d+", " ".join(values["feature"])):
        with suppress(ValueError):
            versions.append(parse_ptx_version(feature))
    is_cuda = any(map(_ONLY_IN_CUDA_CLANG.match, words))
    flags = ("-rdc=true",) if {"-fgpu-rdc", "-fcuda-rdc"} & set(words) else ()
    dialect = _dialect(values, folder)._replace(nvcc=False if is_cuda else None, build_flags=flags)
    return Options(tuple(sorted(arches)), max(versions, default=None), dialect)


def _gcc_values(words: Iterable[str], values: Values | None = None) -> Values:
    """The values of GCC's or Clang's options. Those for the preprocessor or the front end come last."""
    values = defaultdict(list) if values is None else values
    later: list[str] = []
    rest = iter(words)
    for word in rest:
        if word.startswith("-Wp,"):
            later += word.split(",")[1:]
        elif word.startswith("-Xarch_sm_"):
            next(rest, None)
        elif option := _gcc_option(word):
            kind, value = _GCC_OPTIONS[option], word[len(option) :].removeprefix("=") or next(rest, "")
            if kind == "later":
                later.append(value)
            else:
                _keep(values, kind, value)
    return _gcc_values(later, values) if later else values


def _gcc_option(word: str) -> str | None:
    """The option that a word starts with. A short one takes its value directly, and a long one after `=`."""
    name = word.partition("=")[0]
    if name in _GCC_OPTIONS:
        return name
    joined = ("-I", "-D", "-U", "-iquote", "-isystem", "-idirafter", "-include", "-imacros")
    return next((option for option in joined if word.startswith(option)), None)


def _keep(values: Values, kind: str, value: str) -> None:
    """Note a value. Where options of two kinds undo each other, their order is kept."""
    if kind in ("define", "undefine"):
        if definition := re.split(r"[\r\n\0]", value)[0]:
            values["macro_flags"].append(f"-D{definition}" if kind == "define" else f"-U{definition}")
    elif kind in ("arch", "no_arch"):
        values["arches"].append(f"+{value}" if kind == "arch" else f"-{value}")
    else:
        values[kind].append(value)


def _read_nvcc(words: list[str], folder: str) -> Options:
    own = _nvcc_values(words)
    # nvcc hands the host's preprocessor the host's own flags first, and then its own.
    values = _gcc_values([*own["unknown"], *shlex.split(" ".join(_each_item(own["host"])))])
    for flag in own["macros"]:
        for item in _items(flag[1:]):
            _keep(values, "define" if flag[0] == "D" else "undefine", item)
    for kind in ("include", "system", "forced"):
        values[kind] += (item.strip('"') for item in _each_item(own[kind]))
    values["std"] += own["std"]
    flags = [_NVCC_SWITCHES[word] for word in own["unknown"] if word in _NVCC_SWITCHES]
    for kind in _NVCC_BOOLEANS:
        flags += (
            f"-{kind.replace('_', '-')}={value}" for value in own[kind][-1:] if value in ("true", "false")
        )
    dialect = _dialect(values, folder)._replace(nvcc=True, build_flags=tuple(dict.fromkeys(flags)))
    return Options(tuple(sorted(_nvcc_arches(own))), None, dialect)


def _nvcc_values(words: list[str]) -> Values:
    values: Values = defaultdict(list)
    rest = iter(words)
    for word in rest:
        option, equals, value = word.partition("=")
        if option in _NVCC_OPTIONS:
            kind, value = _NVCC_OPTIONS[option], value if equals else next(rest, "")
        elif word[:2] in ("-I", "-D", "-U"):
            kind, value = _NVCC_OPTIONS[word[:2]], word[2:]
        else:
            kind, value = "unknown", word
        if kind in ("define", "undefine"):  # These undo each other, so their order is kept.
            kind, value = "macros", f"{kind[0].upper()}{value}"
        values[kind].append(value)
    return values


def _each_item(lists: list[str]) -> list[str]:
    return [item for value in lists for item in _items(value)]


def _nvcc_arches(values: Values) -> set[Arch]:
    """The virtual architectures, which decide what the source may use."""
    virtual = re.findall(r"arch=[\"\[]?(\w+)", " ".join(values["gencode"]))
    arches = _arches_in(" ".join(virtual))
    for name in values["arch"][-1:]:
        if name in ("all", "all-major"):
            arches.update(arch for arch in _ALL_ARCHES if name == "all" or arch.number % 10 == 0)
            arches.add(_ALL_ARCHES[0])
        arches |= _arches_in(name)
        # An object for sm_90a carries PTX for plain compute_90 too, which must compile as well.
        if not values["code"] and _ONE_TARGET_ONLY.isdisjoint(values["unknown"]):
            arches |= _arches_in(name.rstrip("af"))
    return arches


def _arches_in(text: str) -> set[Arch]:
    arches = set()
    for number in re.findall(r"(?:sm|compute|lto)_(\d+[af]?)", text):
        with suppress(ValueError):
            arches.add(parse_arch(number))
    return arches


def _dialect(values: Values, folder: str) -> Dialect:
    def folders(kind: str) -> tuple[str, ...]:
        return tuple(
            os.path.normpath(os.path.join(folder, each)) for each in values[kind] if "\0" not in each
        )

    def headers(kind: str) -> tuple[str, ...]:
        """A forced header is looked for where the command runs, and then like any other."""
        paths = {name: os.path.join(folder, name) for name in values[kind] if "\0" not in name}
        return tuple(path if os.path.exists(path) else name for name, path in paths.items())

    return Dialect(
        include=folders("include"),
        quote_include=folders("quote"),
        system_include=folders("system"),
        late_include=folders("late"),
        macros=tuple(values["macro_flags"]),
        std=next(filter(STANDARD.fullmatch, reversed(values["std"])), None),
        macro_headers=headers("macros"),
        forced_headers=headers("forced"),
    )
