"""Writes a rule's manual page into the cache folder, so that a finding can link to it offline."""

from contextlib import suppress
from pathlib import Path

from cudabuiltins.analysis.cache import cache_home
from cudabuiltins.model.errors import Error
from cudabuiltins.project.writing import write_files
from cudabuiltins.rules.base import all_rules
from cudabuiltins.rules.manual import markdown_of, page_of, setting_of
from cudabuiltins.rules.other_rules import OTHER_RULES

#: The pages that this process has written. One from before may be another version's.
_written: set[Path] = set()


def link_to(rule: str) -> str | None:
    """The URI of a rule's page, or None if that cannot be written."""
    path = Path(cache_home(), "rules", f"{rule}.md").absolute()
    with suppress(OSError, Error):
        if path not in _written or not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_files({str(path): _page(rule).encode()})
            _written.add(path)
        return path.as_uri()
    return None


def _page(name: str) -> str:
    if name in OTHER_RULES:
        return f"# {name}\n\n{OTHER_RULES[name]}\n"
    rule = all_rules()[name]
    return "\n".join([f"# {name} ({rule.severity})", *markdown_of(page_of(rule)), "", setting_of(rule), ""])
