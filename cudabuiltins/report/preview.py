"""The rich view of `emit`: each call's source, IR and PTX, side by side."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cudabuiltins.codegen.lowering import NO_INTRINSIC
from cudabuiltins.codegen.module import PREVIEW, UNIFIED
from cudabuiltins.model.results import Emitted, Site
from cudabuiltins.report.frames import labelled
from cudabuiltins.report.sheet import code
from cudabuiltins.report.terminal import details, print_rows, summary
from cudabuiltins.report.words import printable


def show_emitted(console: Console, emitted: Emitted, to: str, abi: str) -> None:
    width = console.width
    functions: dict[tuple[str, str], list[Site]] = {}
    for site in emitted.sites:
        functions.setdefault((site.file, site.function), []).append(site)
    for (file, function), sites in functions.items():
        print_rows(console, labelled(Text(), function, width, "bold"))
        print_rows(console, [Text(printable(file), "dim")])
        console.print(_levels(sites, width) if sites[0].spelling == "mlir" else _table(sites, width))
        console.print()
    if to == "ptx":
        print_rows(console, map(Text, [*emitted.text.expandtabs(4).splitlines(), ""]))
    print_rows(console, details(emitted, width))
    remarks = [PREVIEW, UNIFIED] if abi == "unified" else [PREVIEW]
    for remark in (*remarks, "`--format text` prints the module."):
        print_rows(console, labelled(Text(), remark, width, "italic"))
    print_rows(console, summary(emitted, width))


def _levels(sites: list[Site], width: int) -> Table:
    """Each op on every level, from the one that it is written in downward."""
    room = max(width - 15, 30)
    table = Table(box=box.ROUNDED, show_header=False, border_style="dim")
    table.add_column(width=8, style="bold")
    table.add_column(width=room, overflow="fold")
    for site in sites:
        table.add_row(Text(f"line {site.line}", "blue"), _size_remark(site))
        written = site.source or ""
        upper = {"nvgpu": written, "nvvm": site.nvvm} if written.startswith("nvgpu") else {"nvvm": written}
        for level, text in (upper | {"LLVM IR": site.llvm, "PTX": site.ptx}).items():
            if text:
                table.add_row(level, code(text, room, flowing=True))
        if site.omitted:
            table.add_row("", Text(printable(f"not emitted: {site.omitted}"), "red"))
        table.add_section()
    return table


def _size_remark(site: Site) -> Text:
    if site.src_size is None:
        return Text()
    how = ("implicit", "bold yellow") if site.src_size.implicit else ("explicit", "bold green")
    return Text.assemble(f"src_size {printable(site.src_size.text)}: ", how)


def _table(sites: list[Site], width: int) -> Table:
    room = max(width - 10, 30)
    widths = [room * 34 // 100, room * 38 // 100]
    widths.append(room - sum(widths))
    table = Table(box=box.ROUNDED, show_lines=True, border_style="dim")
    for title, each in zip(("Source", "LLVM IR", "PTX"), widths, strict=True):
        table.add_column(title, width=each, overflow="fold")
    for site in sites:
        source = Text.assemble((f"line {site.line}\n", "bold blue"), code(site.source or "", widths[0]))
        lowered = code(site.llvm, widths[1]) if site.llvm else Text()
        if site.llvm and site.llvm.endswith(NO_INTRINSIC):
            lowered = Text(f"{NO_INTRINSIC}, so it stays inline asm", "yellow")
        if site.omitted:
            lowered = Text(printable(f"not emitted: {site.omitted}"), "red")
        if site.src_size:
            source.append("\n").append_text(_size_remark(site))
        table.add_row(source, lowered, code(site.ptx or "", widths[2]))
    return table
