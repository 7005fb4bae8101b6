"""Every example in the manual, the README and examples/ runs."""

import doctest
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(python|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:nc_time_axis")


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if FENCE.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_page(page):
    names = {}
    for language, code in FENCE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
            continue
        test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
        runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
        assert runner.run(test, clear_globs=False).failed == 0
        names = test.globs


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_example(script, capsys):
    runpy.run_path(str(script))
    assert Path(f"{script.stem}.png").stat().st_size > 10_000
    assert "nan" not in capsys.readouterr().out.lower()


def test_imports_point_down():
    layers = ["api", "containers", "stl", "inference", "fitting", "noise", "spec", "engine"]
    for rank, layer in enumerate(layers):
        for file in (ROOT / "pdloess" / layer).rglob("*.py"):
            depth = len(file.relative_to(ROOT).parts) - 1
            imported = re.findall(rf"from \.{{{depth}}}(\w+)", file.read_text("utf-8"))
            assert set(imported) <= set(layers[rank:]), file
