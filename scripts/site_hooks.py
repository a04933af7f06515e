"""Hooks for MkDocs, which let the pages be written for reading in the repository and still make a site."""

import posixpath
import re
from collections import Counter
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]
# The pages outside docs/, and their names on the site.
OUTSIDE = {"README.md": "index.md", "CONTRIBUTING.md": "CONTRIBUTING.md", "CHANGELOG.md": "CHANGELOG.md"}
# What scripts/write_reference.py writes. The group has the rows.
REFERENCE_TABLE = re.compile(r"(?m)^\| name \| declaration \| meaning \|\n.*\n((?:\|.*\n)+)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the pages that lie outside docs/."""
    for source, name in OUTSIDE.items():
        files.append(File.generated(config, name, abs_src_path=str(ROOT / source)))
    return files


def relinked(markdown: str, name: str) -> str:
    """Return the page `name` with its links into and out of docs/ pointing at the site's pages."""
    folder = posixpath.dirname(name)
    in_repository = "" if name in OUTSIDE.values() else f"docs/{folder}"

    def relink(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(in_repository, link[1]))
        if target not in OUTSIDE and not target.startswith("docs/"):
            target = f"../{target}"  # It is not on the site, which the strict build then reports.
        return "](" + posixpath.relpath(OUTSIDE.get(target, target.removeprefix("docs/")), folder or ".")

    return re.sub(r"\]\(([\w./-]+\.\w+)(?=[#)])", relink, markdown)


def as_entries(table: re.Match[str], anchors: Counter[str]) -> str:
    """Return a table of the reference with a heading for each name, which a search can lead to."""
    blocks = []
    for row in table[1].splitlines():
        name, declaration, meaning = (cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)[1:-1])
        if name:
            # The prefix keeps a function such as `gradient` from taking the anchor of a section.
            anchor = "api-" + re.sub(r"\W+", "-", name.strip("*`")).strip("-")
            anchors[anchor] += 1
            if anchors[anchor] > 1:
                anchor += f"-{anchors[anchor]}"
            blocks.append(f"#### {name.strip('*')} {{#{anchor}}}")
        blocks.append(f"{declaration}<br>{meaning}\n{{.declaration}}")
    return "\n\n".join(blocks) + "\n"


def with_bare_bars(row: re.Match[str]) -> str:
    """Return a table's row without the backslashes that GitHub needs before bars in code, and MkDocs would show."""
    return re.sub(r"`[^`]*`", lambda code: code[0].replace(r"\|", "|"), row[0])


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Adapt a page's links and tables."""
    anchors: Counter[str] = Counter()
    markdown = REFERENCE_TABLE.sub(lambda table: as_entries(table, anchors), markdown)
    return re.sub(r"(?m)^\|.*", with_bare_bars, relinked(markdown, page.file.src_uri))


def on_page_content(html: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Keep search results short: one quotes a whole paragraph, and would take a table for one."""
    if page.file.src_uri == "reference.md":
        html = html.replace("<table>", "<table data-search-exclude>", 1)  # The table of contents.
    return re.sub(r"<td>(.*?)</td>", r"<td><p>\1</p></td>", html)
