"""Someone who has only Slicer runs the commands in it, on a machine with no screen."""

import json
import os
import shutil
from pathlib import Path

import headless_checks as checks
import numpy as np
import pytest
from cohorts import write_cohort
from PIL import Image

from desktop import workspace
from desktop.driver import MODULES, ROOT, slicer_command, slicer_environment


def command(script, *arguments):
    return slicer_command("--no-main-window", "--python-script", script, "--", *arguments)


@pytest.fixture
def no_screen():
    return slicer_environment(QT_QPA_PLATFORM="offscreen")


def test_study_names_scikit_learn_and_the_flag_that_installs_it(no_screen, tmp_path):
    checks.check_that_scikit_learn_is_asked_for(command, no_screen, tmp_path)


def test_study_and_fit_run_once_installed(no_screen, tmp_path):
    """pip is sent to a folder of the test's own, so that the tester's Slicer stays as it is."""
    packages = str(tmp_path / "packages")
    os.mkdir(packages)
    elsewhere = {"PIP_TARGET": packages, "PYTHONPATH": packages}
    checks.check_fit(command, no_screen | elsewhere, tmp_path, "--install")
    study = command(checks.SCRIPTS / "command.py", "study", tmp_path / "m.csv", "-o", tmp_path)
    assert checks.run(study, no_screen | elsewhere)[0] == 0
    assert json.loads((tmp_path / "study.json").read_text())["classes"].keys() == {"I", "II"}


def test_slicers_own_python_gives_the_pip_command_that_reaches_it(no_screen, tmp_path):
    python = Path(shutil.which(os.environ["SLICER"])).resolve().parent / "bin" / "PythonSlicer"
    code = "import sys; sys.modules['sklearn'] = None; import cephalo.__main__"
    arguments = "fit", write_cohort(tmp_path, ["I", "II"] * 5), "-o", tmp_path / "own.json"
    status, output = checks.run(
        [python, "-c", code, *arguments], no_screen | {"PYTHONPATH": str(ROOT)}
    )
    assert status == 1 and 'PythonSlicer" -m pip install scikit-learn' in output


@pytest.mark.parametrize(
    "choose",
    [lambda launcher: launcher, lambda launcher: launcher.children()[0]],
    ids=["launcher", "application"],
)
def test_stopping_slicer_ends_the_workers(choose, no_screen, film, tmp_path):
    checks.check_that_stopping_ends_the_workers(command, no_screen, tmp_path, film, choose)


def test_a_batchs_scenes_open_on_their_radiographs(app, no_screen, head_file, film, tmp_path):
    source, output = tmp_path / "in", tmp_path / "out"
    source.mkdir()
    shutil.copy(head_file, source)
    shutil.copy(film, source / "film.png")
    arguments = source, "-o", output, "--scenes", "--spacing=0.5", "--workers=1"
    assert checks.run(command(checks.SCRIPTS / "batch.py", *arguments), no_screen)[0] == 0
    assert checks.shown_in_views(output / "head" / "scene.mrb") == checks.SHOWN_FOR_A_SCAN
    for name in ("head", "film"):
        app.reset()
        app.run("slicer.util.loadScene(path); None", path=str(output / name / "scene.mrb"))
        assert workspace.radiograph(app).std() > 30
        left, top, width, height = workspace.view_box(app)
        x, y = app.point("Me", "Red")
        assert left < x < left + width and top + height / 2 < y < top + height


def test_start_up_loads_next_to_nothing(no_screen, tmp_path):
    script, listing = tmp_path / "list.py", tmp_path / "modules.json"
    script.write_text(
        "import json, pathlib, sys\n"
        f"pathlib.Path({str(listing)!a}).write_text(json.dumps(list(sys.modules)))\n"
        "sys.exit(0)\n"
    )

    def loaded(*arguments):
        start = slicer_command("--no-main-window", "--python-script", script, *arguments)
        assert checks.run(start, no_screen)[0] == 0
        return set(json.loads(listing.read_text()))

    added = loaded("--additional-module-paths", *(ROOT / name for name in MODULES)) - loaded()
    assert {name.partition(".")[0] for name in added} == {"CephCommon", *MODULES}
    assert len(added) <= 7, added


def test_the_overlay_that_slicer_saves_has_the_commands_text(app, film_case, tmp_path):
    case = shutil.copytree(film_case, tmp_path / "case")
    app.run(
        """
        from CephClassify import CephClassifyLogic
        from CephLandmarks import CephLandmarksLogic
        CephClassifyLogic().saveCase(saved, CephLandmarksLogic().openCase(case))
        None
        """,
        case=str(case),
        saved=str(tmp_path / "saved"),
    )
    ours, commands = (
        np.asarray(Image.open(folder / "overlay.png").convert("L"), float)
        for folder in (tmp_path / "saved", case)
    )
    assert ours.shape == commands.shape
    side = ours.shape[1]
    assert commands[side:].max() > 200, "The caption lies below the square picture"
    assert np.corrcoef(ours[side:].ravel(), commands[side:].ravel())[0, 1] > 0.95
