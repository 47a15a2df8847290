"""CephDRR's panel."""

from dataclasses import asdict, replace
from typing import Any

import slicer
from slicer.i18n import tr as _

from cephalo.core.view import ADJUSTMENTS, CHOICES, View
from CephCommon.scene import records, rendering, state, volumes
from CephCommon.scene.records import Node
from CephCommon.ui.panel import Panel
from CephCommon.worker import tasks
from CephDRRLib.logic import CephDRRLogic

_ADJUSTMENTS: dict[str, Any] = dict.fromkeys(ADJUSTMENTS, 0.0)


class CephDRRWidget(Panel):
    def connectWidgets(self) -> None:
        ui, self.logic = self.ui, CephDRRLogic()
        self._lists = {"preset": ui.presetBox, "part": ui.partBox, "pose": ui.poseBox}
        self._numbers = {
            "slab_mm": ui.slabBox,
            "pitch": ui.pitchBox,
            "roll": ui.rollBox,
            "yaw": ui.yawBox,
            "shift_mm": ui.shiftBox,
            "pixels": ui.pixelsBox,
            "pixel_mm": ui.pixelSizeBox,
            "threshold": ui.thresholdBox,
        }
        self.onNodeChosen(ui.scanSelector, self._chooseScan)
        self.onInput(ui.presetBox, "currentIndexChanged(int)", self._choosePreset)
        for box in (ui.partBox, ui.poseBox, ui.beamBox):
            self.onInput(box, "currentIndexChanged(int)", self._readView)
        for box in (*self._numbers.values(), ui.sourceBox):
            self.onInput(box, "valueChanged(double)", self._readView)
        self.onClick(ui.resetPoseButton, lambda: _put(replace(_view(), **_ADJUSTMENTS)))
        self.onClick(ui.syntheticButton, lambda: self.follow(self.logic.loadSyntheticHead()))
        self.onClick(ui.sampleButton, self.logic.loadSample)
        self.onClick(ui.renderButton, self._render)
        self.onClick(ui.analyzeButton, self._analyze)

    def showScene(self) -> None:
        ui, scan, view = self.ui, _scan(), _view()
        ui.scanSelector.setCurrentNode(scan)
        for name, box in self._lists.items():
            box.currentIndex = CHOICES[name].index(getattr(view, name))
        for name, box in self._numbers.items():
            if box.value != getattr(view, name):  # Or the text being typed would be rewritten.
                box.value = getattr(view, name)
        ui.beamBox.currentIndex = int(view.source_mm is not None)
        if view.source_mm is not None and ui.sourceBox.value != view.source_mm:
            ui.sourceBox.value = view.source_mm
        ui.sourceBox.enabled, ui.slabBox.enabled = view.source_mm is not None, view.part == "slab"
        for box in (ui.pixelsBox, ui.pixelSizeBox, ui.thresholdBox):
            box.enabled = view.preset == "paper"
        idle = tasks.current is None
        ui.renderButton.enabled = ui.analyzeButton.enabled = idle and scan is not None
        ui.syntheticButton.enabled = ui.sampleButton.enabled = idle
        image = scan and rendering.radiograph_of(scan)
        record = records.read(image, "Projection") if image else {}
        pose, notices = record.get("settings", {}).get("pose"), record.get("warnings", [])
        ui.foundPoseLabel.text, ui.foundPoseLabel.visible = _pose_text(pose), pose is not None
        ui.warningsLabel.text = "\n".join(notice["message"] for notice in notices)
        ui.warningsLabel.visible = bool(notices)

    def _chooseScan(self, scan: Node | None) -> None:
        state.choose("Scan", scan)
        self.refresh()

    def _choosePreset(self) -> None:
        view, preset = _view(), CHOICES["preset"][self.ui.presetBox.currentIndex]
        _put(View.of(preset, part=view.part, slab_mm=view.slab_mm))

    def _readView(self) -> None:
        values = {name: CHOICES[name][box.currentIndex] for name, box in self._lists.items()}
        numbers: dict[str, Any] = {name: box.value for name, box in self._numbers.items()}
        source = self.ui.sourceBox.value if self.ui.beamBox.currentIndex else None
        numbers |= {"pixels": int(numbers["pixels"]), "source_mm": source}
        _put(View(**numbers | values))

    def _render(self) -> None:
        self.follow(self.logic.render(_scan(), **self._options()))
        self.ui.keepBox.checked = True

    def _analyze(self) -> None:
        task = self.logic.analyze(_scan(), model=state.path("model"), **self._options())
        self.follow(task, lambda points: self._showClass())
        self.ui.keepBox.checked = True  # Giving corrections up holds for one run.

    def _options(self) -> dict[str, Any]:
        return {"keepCorrections": self.ui.keepBox.checked} | asdict(_view())

    def _showClass(self) -> None:
        if slicer.util.mainWindow() and slicer.util.selectedModule() == self.moduleName:
            slicer.util.selectModule("CephClassify")


def _pose_text(pose: dict[str, Any] | None) -> str:
    if pose is None:
        return ""
    if pose["levelled"]:
        text = _("The head's pose: pitch {pitch:+z.1f}°, roll {roll:+z.1f}°, yaw {yaw:+z.1f}°")
    else:
        text = _("The head's pose: roll {roll:+z.1f}°, yaw {yaw:+z.1f}°")
    return str(text.format(**pose))


def _scan() -> Node | None:
    """The chosen scan, or else the newest."""
    scans = (n for n in slicer.util.getNodesByClass(volumes.KIND)[::-1] if volumes.is_scan(n))
    return state.chosen("Scan") or next(scans, None)


def _view() -> View:
    """Each scan has its own, so that one head's pose is never applied to the next."""
    return rendering.read_view(_scan() or state.node())


def _put(view: View) -> None:
    rendering.write_view(_scan() or state.node(), view)
    state.node().Modified()
