"""Load a real ``.ui`` file, holding it to the confirmed properties."""

from xml.etree import ElementTree

from PySide6 import QtCore, QtUiTools, QtWidgets

from host.members import MEMBERS
from host.strict import is_property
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
        declared = {element.text for element in tree.iterfind("customwidgets/customwidget/class")}
        for element in tree.iter("widget"):
            if element.get("class") in CUSTOM:
                assert element.get("class") in declared
                for entry in element.findall("property"):
                    if entry.get("name") not in MEMBERS["QWidget"].split():
                        element.remove(entry)  # Python classes, so the loader cannot set these.
                        own.append((element.get("name"), entry.get("name"), _value(entry[0])))
        buffer = QtCore.QBuffer()
        buffer.setData(ElementTree.tostring(tree))
        form = super().load(buffer)
        assert form is not None, self.errorString()
        names = [element.get("name") for element in tree.iter("widget")]
        assert len(names) == len(set(names))
        widgets = {name: form.findChild(QtWidgets.QWidget, name) or form for name in names}
        for name, key, value in own:
            assert is_property(widgets[name], key), f"{name}.{key} is not confirmed"
            setattr(widgets[name], key, value)
        for element in tree.iter("widget"):
            for key in (entry.get("name") for entry in element.findall("property")):
                assert is_property(widgets[element.get("name")], key), f"{key} is not confirmed"
        return form


def _value(element):
    if element.tag == "stringlist":
        return [each.text for each in element]
    return element.text == "true" if element.tag == "bool" else element.text
