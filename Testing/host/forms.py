"""This module loads the real ``.ui`` files, with stand-ins for CTK's and Slicer's widgets."""

from xml.etree import ElementTree

from PySide6 import QtCore, QtUiTools, QtWidgets

from host.widgets import CUSTOM


class QUiLoader(QtUiTools.QUiLoader):
    def createWidget(self, kind, parent=None, name=""):
        widget = (
            CUSTOM[kind](parent) if kind in CUSTOM else super().createWidget(kind, parent, name)
        )
        widget.setObjectName(name)
        return widget

    def load(self, file):
        tree, own = ElementTree.fromstring(file.readAll().data()), []
        for element in tree.iter("widget"):
            if element.get("class") in CUSTOM:
                for entry in element.findall("property"):
                    if QtWidgets.QWidget.staticMetaObject.indexOfProperty(entry.get("name")) < 0:
                        element.remove(entry)  # Python classes, so the loader cannot set these.
                        own.append((element.get("name"), entry.get("name"), _value(entry[0])))
        buffer = QtCore.QBuffer()
        buffer.setData(ElementTree.tostring(tree))
        form = super().load(buffer)
        assert form is not None, self.errorString()
        for name, key, value in own:
            setattr(form.findChild(QtWidgets.QWidget, name), key, value)
        return form


def _value(element):
    if element.tag == "stringlist":
        return [each.text for each in element]
    return element.text == "true" if element.tag == "bool" else element.text
