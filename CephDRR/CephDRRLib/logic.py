"""CephDRR's logic lets a script project and analyse a scan. ``wait()`` gives a task's result."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from cephalo.core.errors import CephaloError
from cephalo.core.view import View
from CephCommon.logic import Logic, PathLike, optional_path
from CephCommon.scene import detecting, orienting, patients, records, rendering, volumes
from CephCommon.scene.records import Node
from CephCommon.worker import jobs
from CephCommon.worker.tasks import Job, Steps, Task


class CephDRRLogic(Logic):
    """In each method, ``view`` takes the keywords of docs/clinic.md, such as ``part="left"``."""

    def render(self, scan: Node, *, keepCorrections: bool = True, **view: Any) -> Task[Node]:
        """Give a scan its radiograph's node. An earlier one is updated, with its landmarks."""
        return Task(rendering.render(scan, View.of(**view), keepCorrections))

    def analyze(
        self,
        scan: Node,
        *,
        model: PathLike | None = None,
        keepCorrections: bool = True,
        **view: Any,
    ) -> Task[Node]:
        """Give a scan its radiograph, and that its point list."""

        def steps() -> Steps[Node]:
            # Corrections go only once the new points are there.
            image = yield from rendering.project(scan, View.of(**view), True)
            detection = detecting.detect(image, optional_path(model), None, keepCorrections)
            try:
                return (yield from detection)
            except CephaloError:  # The radiograph may show what went wrong.
                if records.in_scene(image) and not slicer.mrmlScene.IsClosing():
                    patients.show_volume(image)
                raise

        return Task(steps())

    def orient(self, scan: Node, **view: Any) -> Task[Node]:
        """Give a copy of a scan in the head's own axes. A node with the transform is added too."""
        return Task(orienting.orient(scan, View.of(**view)))

    def loadSyntheticHead(self) -> Task[Node]:
        def steps() -> Steps[Node]:
            volume = yield Job(_("Building the synthetic head"), jobs.synthetic_head)
            scan = volumes.add_scan(volume, _("Synthetic head"))
            records.write(scan, "Synthetic", {})
            return _chosen(scan)

        return Task(steps())

    def loadSample(self) -> Node:
        """Download Slicer's CBCTs from before and after dental surgery; returns the first."""
        import SampleData

        try:
            loaded = SampleData.SampleDataLogic().downloadDentalSurgery()
        except (OSError, ValueError, RuntimeError):
            loaded = None
        if not loaded or loaded[0] is None:
            message = _("Slicer's sample could not be downloaded; check the connection.")
            raise CephaloError("download-failed", message)
        return _chosen(loaded[0])


def _chosen(scan: Node) -> Node:
    patients.show_volume(scan)
    return scan
