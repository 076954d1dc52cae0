"""Runs the command line in this process."""

import shlex
import sys
from typing import NamedTuple

import pytest

from sqlnb.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run(command, capsys):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:  # noqa: PT012
        patch.setattr(sys, "argv", ["sqlnb", *shlex.split(command)])
        main()
    return Result(stop.value.code or 0, *capsys.readouterr())
