"""Every Python example in the manual runs, with a real client and a loopback server.

What the manual takes from the code is current, and its links lead somewhere.
"""

import ast
import re
import tomllib
from pathlib import Path

import pytest
from inline_snapshot import external_file

from langchain_ctxbudget.reserve import DEFAULT_IN_WORDS
from tests.support.wire import Wire

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PACKAGE = ROOT / "langchain_ctxbudget"


def name(page):
    return page.name


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    text, namespace = page.read_text("utf-8"), {"__name__": "example"}
    monkeypatch.chdir(tmp_path)
    with Wire("gpt-4.1") as wire:
        monkeypatch.setenv("OPENAI_BASE_URL", str(wire.client().root_client.base_url))
        monkeypatch.delenv("OPENAI_API_BASE", raising=False)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        for example in EXAMPLE.finditer(text):
            above = "\n" * text.count("\n", 0, example.start(1))  # for true line numbers
            exec(compile(above + example[1], str(page), "exec"), namespace)
    assert wire.refusals == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    "path", ["docs/cli.md", "docs/settings.md", "langchain_ctxbudget/settings/settings.py"]
)
def test_the_default_reserve_is_given_as_it_is(path):
    assert DEFAULT_IN_WORDS in (ROOT / path).read_text("utf-8")


def job_of(module):
    return ast.get_docstring(ast.parse(module.read_text("utf-8"))).splitlines()[0]


def index():
    """Every module, by the layers that `lint-imports` holds."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    layers = project["tool"]["importlinter"]["contracts"][0]["layers"]
    text = ""
    for part in " | ".join(layers).split(" | "):
        if not (folder := PACKAGE / part).is_dir():
            text += f"- **`{part}.py`**: {job_of(PACKAGE / f'{part}.py')}\n"
            continue
        text += f"- **`{part}/`**: {job_of(folder / '__init__.py')}\n"
        for path in sorted(each.relative_to(folder).as_posix() for each in folder.rglob("*.py")):
            if path != "__init__.py":
                text += f"  - `{path}`: {job_of(folder / path)}\n"
    return text


def test_the_index_of_modules_is_current():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    before, start, _, end, after = re.split(r"(<!-- /?index -->\n)", page)
    current = before + start + index() + end + after
    assert current == external_file("../docs/architecture.md", format=".txt")
