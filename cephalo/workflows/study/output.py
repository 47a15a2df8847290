"""Write ``study.json``, ``predictions.csv`` and ``study.html``."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from cephalo.io.files import staged
from cephalo.io.text_files import table_text, write_text, write_versioned
from cephalo.reporting.pages import page, table, tag
from cephalo.storage.own_files import json_with, table_with
from cephalo.workflows.study.analysis import FORMAT_VERSION, Study
from cephalo.workflows.study.cohort import COLUMNS
from cephalo.workflows.study.plots import (
    MOST_OUTLINES,
    confusion_figure,
    outlines_figure,
    shapes_figure,
)

FIGURES, PREDICTIONS, PAGE = "study.json", "predictions.csv", "study.html"
MARKS = {
    FIGURES: json_with("format_version", "pipelines", "folds"),
    PREDICTIONS: table_with("subject,fold,label,automatic,reference"),
    PAGE: "<title>Cephalo study</title>",
}
_TITLES = {"accuracy": "Accuracy", "macro_f1": "Macro F1", "weighted_f1": "Weighted F1"}
_FRAMES = {"anatomical": "in the anatomical frame", "similarity": "aligned to the mean shape"}


def write_study(study: Study, folder: Path) -> None:
    """Write the study's three files into a folder, all or none."""
    cohort, blank = study.cohort, [None] * len(study.folds)
    predicted = [study.predictions.get(name, blank) for name in COLUMNS]
    lines = zip(cohort.subjects, study.folds.tolist(), cohort.labels, *predicted, strict=True)
    predictions = table_text([["subject", "fold", "label", *COLUMNS], *lines])
    with staged(folder, last=FIGURES) as scratch:
        write_text(scratch / PREDICTIONS, predictions)
        write_text(scratch / PAGE, _page(study))
        write_versioned(scratch / FIGURES, FORMAT_VERSION, study.figures)


def results_table(figures: dict[str, Any]) -> list[list[str]]:
    """Lay out the paper's table with its header, for the page and the terminal alike."""
    pipelines, paired = figures["pipelines"], figures["paired"]
    header = ["Score", *map(str.title, pipelines)]
    sources = list(pipelines.values())
    if paired:
        header += ["Difference", "95% CI", "p"]
        sources.append(paired)
    lines = [header]
    named = [(title, [each[key] for each in sources]) for key, title in _TITLES.items()]
    named += [(f"F1 of {c}", [each["f1"][c] for each in sources]) for c in figures["classes"]]
    for title, values in named:
        line = [title, *(f"{value:.3f}" for value in values[: len(pipelines)])]
        if paired:
            delta, (low, high), p = (values[-1].get(key) for key in ("delta", "ci", "p"))
            line += [f"{delta:+z.3f}", f"{low:+z.3f} to {high:+z.3f}", _p_value(p)]
        lines.append(line)
    return lines


def _p_value(p: float | None) -> str:
    if p is None:
        return ""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def cohort_line(figures: dict[str, Any]) -> str:
    """Say in one sentence who was studied, and how they were split."""
    counts = ", ".join(f"{n} of {name}" for name, n in figures["classes"].items())
    return (
        f"{figures['subjects']} subjects ({counts}); out-of-fold scores from {figures['folds']} "
        f"stratified folds, seed {figures['seed']}."
    )


def _page(study: Study) -> str:
    figures = study.figures
    header, *lines = results_table(figures)
    matrices = [
        confusion_figure(each["confusion"], list(figures["classes"]), name.title())
        for name, each in figures["pipelines"].items()
    ]
    return page(
        "Cephalo study",
        tag("p", tag("b", figures["label_source"]), " ", cohort_line(figures)),
        *(tag("p", w["message"], class_="warning") for w in figures["warnings"]),
        tag("h2", "Results"),
        table(header, lines),
        tag("p", _about_tests(figures["paired"]), class_="aside"),
        tag("h2", "Confusion matrices"),
        tag("div", *matrices, class_="row"),
        *_shapes(study),
        *_screen(figures["pipelines"]),
    )


def _about_tests(paired: dict[str, Any] | None) -> str:
    if paired is None:
        return "There is one pipeline; a comparison needs both 'landmarks' and 'reference'."
    return (
        "A difference is automatic minus reference, with a paired bootstrap interval "
        f"({paired['bootstraps']:,} resamples). Accuracy has the exact McNemar test: only the "
        f"automatic pipeline is right for {paired['discordant']['automatic']} subjects, and only "
        f"the reference for {paired['discordant']['reference']}. F1 has a paired permutation test "
        f"({paired['permutations']:,}). A large p does not show that the two are equivalent."
    )


def _shapes(study: Study) -> list[Element]:
    plots = []
    for name, screen in study.screens.items():
        frame = _FRAMES[study.figures["pipelines"][name]["normalisation"]]
        given = study.cohort.pipelines[name].shapes
        plots += [
            outlines_figure(given, screen.outliers, f"{name.title()}, before alignment"),
            shapes_figure(screen.aligned, screen.outliers, f"{name.title()}, {frame}"),
        ]
    about = (
        f"Before alignment: up to {MOST_OUTLINES} faces from the smallest to the largest, each "
        "moved to sella and with its own size and tilt; outliers are orange, and the face of "
        "median size is black. After: the 12 common landmarks of every subject, with the mean "
        "traced and outliers as rings. The models use a mean of their own training "
        "subjects instead."
    )
    grid = tag("div", *plots, class_="grid shapes")
    return [tag("h2", "Shapes before and after alignment"), tag("p", about, class_="aside"), grid]


def _screen(pipelines: dict[str, Any]) -> list[Element]:
    ranks, flagged = [], []
    for name, each in pipelines.items():
        title = f"{name.title()}: {len(each['outliers'])} above {each['tukey_fence']:.3f}"
        ranks.append(_deviations(name.title(), "Landmark", each["variability"]))
        flagged.append(_deviations(title, "Subject", each["outliers"]))
    unit = "Mean distance from the mean shape, in sella-nasion lengths."
    if len({each["normalisation"] for each in pipelines.values()}) > 1:
        unit += (
            " Compare within a column only: the same faces spread more in the anatomical frame "
            "than when they are aligned to the mean shape."
        )
    tukey = (
        "Subjects whose mean deviation passes the upper quartile by 1.5 interquartile ranges "
        "(Tukey's rule). They stay in every score; check their landmarks."
    )
    return [
        tag("h2", "Landmark variability"),
        tag("p", unit, class_="aside"),
        tag("div", *ranks, class_="row"),
        tag("h2", "Shape outliers"),
        tag("p", tukey, class_="aside"),
        tag("div", *flagged, class_="row"),
    ]


def _deviations(title: str, what: str, values: dict[str, float]) -> Element:
    lines = [[name, f"{value:.3f}"] for name, value in values.items()]
    return tag("div", tag("h3", title), table([what, "Deviation"], lines) if lines else "")
