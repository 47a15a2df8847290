"""This module holds the base of the self-tests behind "Reload and Test"."""

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from cephalo.io.files import DATA
from cephalo.io.pictures import read
from CephCommon.scene import patients, records, state, tracker, tree, volumes
from CephCommon.scene.records import Node
from CephCommon.worker import dependencies


class SelfTest(ScriptedLoadableModuleTest):
    """A self-test leaves the user's nodes alone, since they may hold unsaved corrections."""

    def setUp(self) -> None:
        before = set(slicer.util.getNodesByClass("vtkMRMLDisplayableNode"))
        chosen = {role: state.all_chosen(role) for role in ("Scan", "Image", "Points")}
        deleted = list(tracker.deleted)

        def restore() -> None:
            tree.remove(*set(slicer.util.getNodesByClass("vtkMRMLDisplayableNode")) - before)
            tracker.deleted[:] = deleted
            for role, nodes in chosen.items():
                state.choose(role, *nodes)
            patients.show_current()

        self.addCleanup(restore)

    def runTest(self) -> None:
        for name in sorted(name for name in dir(self) if name.startswith("test_")):
            self.setUp()
            try:
                getattr(self, name)()
            finally:
                self.doCleanups()
        self.delayDisplay("Test passed")

    def needPackages(self) -> None:
        if dependencies.missing() and not dependencies.ask_and_install():
            self.skipTest("The packages that Cephalo needs were not installed")

    def addFilm(self) -> Node:
        """Add the average face, with pixels of 0.5 mm."""
        node = records.add(volumes.KIND, "Average face")
        volumes.write(node, read(DATA / "average_face.png").pixels, np.diag([0.5, 0.5, 0.5, 1]))
        return node
