import re
import runpy

import margins
import pytest

DOCS = margins.ROOT / "docs"
PAGES = runpy.run_path(DOCS / "generate.py")["PAGES"]


@pytest.mark.parametrize("name", PAGES)
def test_generated_page_is_current(name):
    assert (DOCS / name).read_text() == PAGES[name](), "run `make docs`"


def test_readme_links_to_every_page():
    links = set(re.findall(r"\(docs/([\w.-]+)", (margins.ROOT / "README.md").read_text()))
    assert links == {path.name for path in DOCS.iterdir() if path.suffix in (".md", ".png")}


def test_imports_point_one_way():
    [order] = re.findall(
        r"^Imports point one way: (.*?)\.$", (DOCS / "architecture.md").read_text(), re.M | re.S
    )
    rank = {name: at for at, level in enumerate(order.split("<")) for name in re.findall(r"`(\w+)`", level)}
    for path in (margins.ROOT / "cudabuiltins").glob("*/**/*.py"):
        package = path.relative_to(margins.ROOT).parts[1]
        for imported in set(re.findall(r"from cudabuiltins\.(\w+)", path.read_text())) - {package}:
            assert rank[imported] < rank[package], path
