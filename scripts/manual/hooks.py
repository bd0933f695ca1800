"""MkDocs hooks that make a site of pages which are written to be read in the repository.

The README becomes the front page, and the tour a page with a link to its notebook. A link to a
file or folder of the source leads to a page that shows it. The navigation has a section for each
row of the README's tables, so that both arrange the manual by job.
"""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).resolve().parents[2]
DOCS, README, TOUR = ROOT / "docs", ROOT / "README.md", ROOT / "docs" / "tour.ipynb"
sys.path.insert(0, str(ROOT))  # MkDocs loads this file by its path, outside any package

from scripts.manual import reference  # noqa: E402

# The target of a relative link or picture, without its anchor. Code matches first, and is kept.
LINK = re.compile(
    r"(?ms)^(?P<fence>`{3,}).*?^(?P=fence)|`[^`\n]*`"
    r'|(?:(?<=\]\()|(?<=<img src="))(?P<target>(?![a-z]+:)[^)#"\s]+)'
)
LANGUAGES = {".py": "python", ".toml": "toml", ".yml": "yaml", ".sh": "bash"}


def on_files(files: Files, config: Any) -> Files:
    """Add the generated pages, point every link at a page, and set the navigation."""
    originals = {README: README.read_text("utf-8"), TOUR: _as_markdown(TOUR)}
    originals |= {path: path.read_text("utf-8") for path in sorted(DOCS.rglob("*.md"))}
    sources = [path for page, text in originals.items() for path in _targets(page, text)]
    while sources:
        path = sources.pop()
        if path.exists() and path not in originals and not path.is_relative_to(DOCS):
            originals[path] = _listing(path)
            sources += _targets(path, originals[path])

    pages = {_address(path): _relinked(path, text) for path, text in originals.items()}
    pages["tour.md"] += "\n\n[Download the notebook](tour.ipynb) to run it and see its pictures.\n"
    names = reference.public_names()
    pages |= {f"reference/{name}.md": reference.page(name, names[name]) for name in names}
    for address, text in pages.items():
        if written := files.get_file_from_path(address):
            written.content_string = text
        else:
            files.append(File.generated(config, address, content=text))

    config.nav = [
        {"Home": "index.md"},
        *_sections(originals[README]),
        {"API reference": [{name: f"reference/{name}.md"} for name in names]},
    ]
    for file in files:
        if file.src_uri.startswith("source/"):
            file.inclusion = InclusionLevel.NOT_IN_NAV
    return files


def _sections(readme: str) -> list[dict[str, list[str]]]:
    """The pages that each row of the README's tables links to, under the row's first cell."""
    sections = []
    for title, row in re.findall(r"(?m)^\| (.+?) \|(.*)", readme):
        if pages := [_address(path) for path in _targets(README, row)]:
            sections.append({title: pages})
    return sections


def _address(path: Path) -> str:
    """Where a file of the repository is on the site."""
    if path in (README, TOUR):
        return "index.md" if path == README else "tour.md"
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    # MkDocs leaves out whatever begins with a dot.
    return (
        "/".join(["source", *(part.lstrip(".") for part in path.relative_to(ROOT).parts)]) + ".md"
    )


def _targets(page: Path, text: str) -> list[Path]:
    return [_resolve(page, link["target"]) for link in LINK.finditer(text) if link["target"]]


def _resolve(page: Path, target: str) -> Path:
    return (page.parent / target).resolve()


def _relinked(page: Path, text: str) -> str:
    def on_site(link: re.Match[str]) -> str:
        if not link["target"]:
            return link[0]
        target = _address(_resolve(page, link["target"]))
        return Path(os.path.relpath(target, Path(_address(page)).parent)).as_posix()

    return LINK.sub(on_site, text)


def _listing(path: Path) -> str:
    """A page that shows a file, or links to what a folder holds."""
    title = f"# `{path.relative_to(ROOT).as_posix()}`\n\n"
    if path.is_dir():
        held = [child.name for child in sorted(path.iterdir()) if _is_source(child)]
        return title + "\n".join(f"- [`{name}`]({path.name}/{name})" for name in held)
    text = path.read_text("utf-8")
    if path.suffix == ".md":
        return text
    return f"{title}````{LANGUAGES.get(path.suffix, 'text')}\n{text}\n````\n"


def _is_source(path: Path) -> bool:
    return path.suffix == ".py" or any(path.glob("*.py"))


def _as_markdown(notebook: Path) -> str:
    cells = json.loads(notebook.read_text("utf-8"))["cells"]
    texts = [("".join(cell["source"]), cell["cell_type"] == "code") for cell in cells]
    return "\n\n".join(f"```python\n{text}\n```" if is_code else text for text, is_code in texts)
