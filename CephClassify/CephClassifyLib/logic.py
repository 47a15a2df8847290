"""CephClassify without its panel. It needs no worker process, and nothing installed."""

from pathlib import Path
from typing import Any

from cephalo.case.result import to_result
from CephCommon import cases, classifying, review
from CephCommon.logic import Logic, PathLike, optional_path
from CephCommon.records import Node


class CephClassifyLogic(Logic):
    """Both take one subject's markups, and return the content of ``result.json``."""

    def classify(self, *pointLists: Node, classifier: PathLike | None = None) -> dict[str, Any]:
        return to_result(classifying.classify(pointLists, optional_path(classifier)))

    def saveCase(
        self,
        folder: PathLike,
        *pointLists: Node,
        classifier: PathLike | None = None,
        overwrite: bool = False,
    ) -> dict[str, Any]:
        result = cases.save_case(pointLists, Path(folder), optional_path(classifier), overwrite)
        review.note_saved(Path(folder))
        return result
