import pytest

from sqlnb.compiler.scoring import wide
from tests.support import shell
from tests.support.harness import ROOT, DuckDB


@pytest.fixture
def duck():
    harness = DuckDB()
    yield harness
    harness.close()


@pytest.fixture
def db(duck):
    return duck


@pytest.fixture(params=["wide", "long"])
def shape(request, monkeypatch):
    """Repeats a test in both scoring shapes."""
    monkeypatch.setattr(wide, "suits", lambda *_: request.param == "wide")


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder that has data/ and sql/."""
    for folder in ("data", "sql"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SQLNB_DB", raising=False)
    monkeypatch.setenv("COLUMNS", "100")
    return lambda command: shell.run(command, capsys)
