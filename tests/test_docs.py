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
