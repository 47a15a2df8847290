"""Someone who has only Slicer runs the commands in it, with no window."""

import os
import sys
from pathlib import Path

import headless_checks as checks

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}


def command(script, *arguments):
    return [sys.executable, "-P", "-m", "host", script, "--", *arguments]


def test_study_names_scikit_learn_and_the_flag_that_installs_it(tmp_path):
    checks.check_that_scikit_learn_is_asked_for(command, ENVIRONMENT, tmp_path)


def test_fit_runs(tmp_path):
    checks.check_fit(command, ENVIRONMENT, tmp_path)


def test_stopping_slicer_ends_the_workers(film, tmp_path):
    checks.check_that_stopping_ends_the_workers(
        command, ENVIRONMENT, tmp_path, film, choose=lambda started: started
    )
