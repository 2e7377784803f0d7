"""The rich view of `emit`: each kernel's operations in order, with what each becomes."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from cudabuiltins.codegen.module import PREVIEW, UNIFIED
from cudabuiltins.model.results import Emitted, Kernel, LeftOut
from cudabuiltins.report.frames import Frame, labelled, lines_on_disk
from cudabuiltins.report.steps import step_rows
from cudabuiltins.report.terminal import print_rows, summary
from cudabuiltins.report.words import printable


def show_emitted(console: Console, emitted: Emitted, to: str, abi: str) -> None:
    width, lines = console.width, lines_on_disk()
    for kernel in emitted.kernels:
        print_rows(console, _kernel_rows(kernel, width, with_nvvm=to == "nvvm"))
    if to == "ptx":
        print_rows(console, map(Text, [*emitted.text.expandtabs(4).splitlines(), ""]))
    for finding in emitted.findings:
        print_rows(console, Frame(finding, lines).rows(width))
    print_rows(console, _left_out_rows(emitted.left_out, width))
    remarks = [PREVIEW, UNIFIED] if abi == "unified" else [PREVIEW]
    for remark in (*remarks, "`--format text` prints the module."):
        print_rows(console, labelled(Text(), remark, width, "italic"))
    print_rows(console, summary(emitted, width))


def _kernel_rows(kernel: Kernel, width: int, with_nvvm: bool) -> Iterator[Text]:
    yield from labelled(Text(), kernel.name, width, "bold underline")
    yield Text(printable(f" {kernel.file}:{kernel.line}"), "dim")
    yield from step_rows(kernel.steps, width, with_nvvm)
    yield Text()


def _left_out_rows(left_out: tuple[LeftOut, ...], width: int) -> Iterator[Text]:
    """The places that are left out, under each reason."""
    places: dict[str, list[str]] = {}
    for each in left_out:
        places.setdefault(each.reason, []).append(f"{each.file}:{each.line}")
    for reason, own in places.items():
        yield from labelled(Text.assemble(("left out", "bold magenta"), ": "), reason, width, indent=2)
        yield from labelled(Text("  at "), ", ".join(own), width, "dim")
    if places:
        yield Text()
