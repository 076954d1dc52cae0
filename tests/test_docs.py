"""The examples in the README and docs/ run, and print what they show."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import sqlnb
from sqlnb.cli import app
from tests.support.harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [p for p in PAGES if blocks(p, language)], ids=lambda p: p.name
    )


@pages_with("console")
def test_commands(page, cli):
    for example in re.split(r"^\$ sqlnb ", "".join(blocks(page, "console")), flags=re.M)[1:]:
        line, *shown = example.splitlines()
        command, _, status = line.partition("  # status ")
        result = cli(command)
        assert result.status == int(status or 0), result.err
        printed = iter(result.out.splitlines())
        assert [line for line in shown if line != "..." and line not in printed] == []


@pages_with("python")
def test_python(page, cli, capsys):
    names = {}
    for block in blocks(page, "python"):
        if block.startswith(">>>"):
            test = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
            assert not runner.run(test, clear_globs=False).failed, capsys.readouterr().out
            names = test.globs
        else:
            exec(block, names)
    if "db" in names:
        names["db"].close()


def test_the_readmes_sql(cli):
    [script] = blocks(PAGES[0], "sql")
    prompt = [Path(sys.executable).with_name("duckdb"), "-bail", "-csv"]
    done = subprocess.run(prompt, input=script, capture_output=True, text=True, check=True)
    assert "accuracy,NULL,NULL,0.77" in done.stdout


def test_every_command_flag_and_method_is_documented():
    def words(command):
        yield from (flag for each in command.params for flag in each.opts if flag.startswith("--"))
        for name, inner in getattr(command, "commands", {}).items():
            yield from (f"`{name}`", *words(inner))

    expected = set(words(typer.main.get_command(app)))
    for public in (sqlnb.Database, sqlnb.Model, sqlnb.Query):
        expected |= {name for name in vars(public) if not name.startswith("_")}
    assert {word for word in expected if not re.search(rf"{word}(?![\w-])", MANUAL)} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
