"""The CTK and qMRML widgets that the forms use."""

import slicer
from PySide6 import QtWidgets
from PySide6.QtCore import Qt, Signal


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    text = property(QtWidgets.QGroupBox.title, QtWidgets.QGroupBox.setTitle)

    def _collapse(self, collapsed):
        self.setMaximumHeight(24 if collapsed else 10_000)
        for child in self.findChildren(QtWidgets.QWidget, options=Qt.FindDirectChildrenOnly):
            child.setHidden(collapsed)

    collapsed = property(lambda self: self.maximumHeight() == 24, _collapse)


class _Holder(QtWidgets.QWidget):
    """CTK's and Slicer's inputs are plain widgets around another."""

    def __init__(self, inner, parent):
        super().__init__(parent)
        self.inner = inner
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(inner)


class ctkPathLineEdit(_Holder):
    currentPathChanged = Signal(str)
    currentPath = property(lambda self: self.inner.text(), lambda self, to: self.inner.setText(to))

    def __init__(self, parent=None):
        super().__init__(QtWidgets.QLineEdit(), parent)
        self.inner.textChanged.connect(self.currentPathChanged)


class qMRMLNodeComboBox(_Holder):
    currentNodeChanged = Signal(object)

    def __init__(self, parent=None):
        super().__init__(QtWidgets.QComboBox(), parent)
        self.nodeTypes, self.showChildNodeTypes, self.noneEnabled = [], True, False
        self.nodes, self._current, self._scene, self._tags = [], None, None, []
        self.inner.activated.connect(lambda index: self.setCurrentNode(self.nodes[index]))
        self.setEnabled(False)

    def setMRMLScene(self, scene):
        for tag in self._tags:
            self._scene.RemoveObserver(tag)
        self._scene = scene
        if scene is not None:
            events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
            self._tags = [scene.AddObserver(event, self._populate, 1.0) for event in events]
            self.setEnabled(True)
            self._populate()

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        node = node if node in self.nodes else None
        self._show(node)
        if node is not self._current:
            self._current = node
            self.currentNodeChanged.emit(node)

    def _populate(self, *event):
        """As the real one, it moves on to a neighbour when its node is removed."""
        index = self.nodes.index(self._current) if self._current in self.nodes else 0
        self.nodes = [None] * self.noneEnabled + [
            node
            for kind in self.nodeTypes
            for node in slicer.util.getNodesByClass(kind)
            if not node.GetHideFromEditors()
            and (self.showChildNodeTypes or node.GetClassName() == kind)
        ]
        neighbours = [*self.nodes[index : index + 1], *self.nodes[-1:], None]
        self.setCurrentNode(self._current if self._current in self.nodes else neighbours[0])

    def _show(self, current):
        names = [node.GetName() if node else "None" for node in self.nodes]
        if names != [*map(self.inner.itemText, range(self.inner.count()))]:
            self.inner.clear()
            self.inner.addItems(names)
        self.inner.setCurrentIndex(self.nodes.index(current) if current in self.nodes else -1)


class qMRMLCheckableNodeComboBox(qMRMLNodeComboBox):
    checkedNodesChanged = Signal()

    def __init__(self, parent=None):
        self._checked = set()
        super().__init__(parent)

    def checkedNodes(self):
        return [node for node in self.nodes if node in self._checked]

    def setCheckState(self, node, state):
        if (node in self._checked) != (state == Qt.Checked):
            self._checked ^= {node}
            self._show(None)
            self.checkedNodesChanged.emit()

    def _show(self, current):
        self.inner.clear()
        self.inner.addItem(", ".join(node.GetName() for node in self.checkedNodes()) or "None")


CUSTOM = {
    cls.__name__: cls
    for cls in (
        ctkCollapsibleButton,
        ctkPathLineEdit,
        qMRMLNodeComboBox,
        qMRMLCheckableNodeComboBox,
    )
}
