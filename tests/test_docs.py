"""The docs' code, commands and links, and the examples, work as printed."""

import inspect
import re
import runpy
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import pytest

from csopt._base.spec import ReasonsSpec
from csopt._cli.compose import Composer
from csopt._cli.overrides import Override
from csopt._cli.parser import parse_arguments
from csopt._cli.schema import key_types
from csopt._cli.sweep import Sweep

ROOT = Path(__file__).parents[1]
TUTORIALS = sorted(ROOT.glob("docs/tutorials/*.md"))
_PATTERNS = "*.md", "docs/*.md", "docs/reference/*.md", "plugins/*/README.md"
PAGES = sorted(page for pattern in _PATTERNS for page in ROOT.glob(pattern))
REFERENCE = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))


def blocks(page, language):
    """The line number and text of each fenced block. A block with a title is not for running."""
    text = page.read_text(encoding="utf-8")
    fenced = re.finditer(rf"^ *```(?:{language})\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL)
    return [(text.count("\n", 0, found.start(1)), textwrap.dedent(found[1])) for found in fenced]


def commands(page):
    shell = "".join(code for _, code in blocks(page, "sh|bash|console|text"))
    lines = [line.removeprefix("$ ") for line in shell.replace("\\\n", " ").splitlines()]
    return [line for line in lines if line.startswith("csopt ")]


def name_of(path):
    return path.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name_of)
@pytest.mark.slow
def test_a_pages_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = ModuleType("docs_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for line, code in blocks(page, "python"):
        # The padding makes a traceback point at the page's own line.
        exec(compile("\n" * line + code, str(page), "exec"), vars(module))


@pytest.mark.parametrize("page", TUTORIALS, ids=name_of)
@pytest.mark.slow
def test_a_tutorial_works_step_by_step(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("CSOPT_HOME", str(tmp_path / "home"))
    steps = [(*block, kind) for kind in ("bash", "python") for block in blocks(page, kind)]
    # One process, as in a reader's session. It also keeps MLflow's settings from other tests.
    script = "import subprocess\n" + "".join(
        code if kind == "python" else f"subprocess.run(['bash', '-ec', {code!r}], check=True)\n"
        for _, code, kind in sorted(steps)
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert "noise" in ended.stdout
    print(ended.stdout)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=name_of)
@pytest.mark.slow
def test_a_pages_commands_use_real_flags_and_keys(page):
    composer = Composer()
    for line in commands(page):
        words = shlex.split(re.split(r" [|&>] | &$", line)[0], comments=True)[1:]
        options = parse_arguments(words)
        names_own_config = any(word.startswith("--config") or "$" in word for word in words)
        if options.command == "run" and not names_own_config:
            overrides = [Override.parse(word) for word in options.words]
            assert Sweep.of(composer, overrides, is_multirun=options.multirun).jobs


@pytest.mark.parametrize("page", PAGES + TUTORIALS, ids=name_of)
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+://)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_up_to_date_and_has_every_key():
    pages = REFERENCE["pages"]()
    stale = [name_of(page) for page, text in pages.items() if page.read_text("utf-8") != text]
    assert stale == [], "Run scripts/write_reference.py."
    keys = pages[ROOT / "docs" / "reference" / "keys.md"]
    assert [key for key in key_types() if f"| `{key}` |" not in keys] == []


def test_a_key_without_a_description_stops_the_reference(monkeypatch):
    described = inspect.getsource(ReasonsSpec)
    bare, source = re.sub(r'""".*"""', "", described, count=1), inspect.getsource
    monkeypatch.setattr(inspect, "getsource", lambda x: bare if x is ReasonsSpec else source(x))
    with pytest.raises(ValueError, match=r"Describe reasons\.codes where"):
        REFERENCE["pages"]()


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=name_of)
@pytest.mark.slow
def test_an_example_runs(script, tmp_path):
    ended = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert ended.stdout
