"""The base of the self-tests behind "Reload and Test"."""

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from cephalo.io.files import DATA
from cephalo.io.pictures import read
from CephCommon.scene import records, state, views, volumes
from CephCommon.scene.records import Node
from CephCommon.worker import dependencies


class SelfTest(ScriptedLoadableModuleTest):
    """Leaves the user's nodes alone: the scene may hold corrections that are not saved."""

    def setUp(self) -> None:
        before = set(slicer.util.getNodesByClass("vtkMRMLDisplayableNode"))
        chosen = {role: state.all_chosen(role) for role in ("Scan", "Image", "Points")}

        def restore() -> None:
            records.remove(*set(slicer.util.getNodesByClass("vtkMRMLDisplayableNode")) - before)
            for role, nodes in chosen.items():
                state.choose(role, *nodes)
            views.show(state.chosen("Image"), state.chosen("Points"))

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
        """The average face, with pixels of 0.5 mm."""
        node = records.add(volumes.KIND, "Average face")
        volumes.write(node, read(DATA / "average_face.png").pixels, np.diag([0.5, 0.5, 0.5, 1]))
        return node
