"""These helpers read the workspace as a clinician sees it, apart from Cephalo's own code."""

import numpy as np

DEGREE = "\N{DEGREE SIGN}"


def open_case(app, folder, module="CephDRR"):
    app.open_module(module)
    app.run(
        "slicer.util.getModuleLogic('CephLandmarks').openCase(folder).GetID()", folder=str(folder)
    )
    app.catch_up()


def analyse(app):
    app.click("Analyse")
    app.settle()


def table(app, name="measurementTable"):
    """Give the texts of each row, under its first."""
    return app.run(
        """
        table = widget(name)
        texts = [
            [table.item(row, column).text() for column in range(table.columnCount)]
            for row in range(table.rowCount)
        ]
        {row[0]: row[1:] for row in texts}
        """,
        name=name,
    )


def angle(app, name):
    return float(table(app)[name][0].removesuffix(DEGREE))


def is_visible(app, name):
    return app.run("any(w.visible for w in slicer.util.findChildren(name=name))", name=name)


def shown_lists(app):
    return app.run("""
        lists = slicer.util.getNodesByClass("vtkMRMLMarkupsNode")
        [node.GetName() for node in lists if node.GetDisplayVisibility()]
    """)


def view_box(app):
    return app.run("box(slice_widget('Red').sliceView())")


def radiograph(app):
    """Give the grey values that the radiograph's view shows."""
    left, top, width, height = view_box(app)
    return np.asarray(app.screenshot().convert("L"))[top : top + height, left : left + width]


def nudge(app, label, by=(25, 0)):
    """Drag a point by some pixels, and give its new position."""
    start = np.array(app.point(label))
    app.drag(start, start + by, steps=3)
    return app.world_of(label)


def fill_in(app, name, text):
    app.click(name)
    app.key("ctrl+a")
    app.type(text)
    app.key("Return")


def scroll_to(app, name):
    """Scroll the panel until a widget is in sight."""
    app.run(
        """
        scroller = widget(name)
        while not scroller.inherits("QScrollArea"):
            scroller = scroller.parentWidget()
        scroller.ensureWidgetVisible(widget(name))
        """,
        name=name,
    )


def choose_folder(app, folder):
    """Answer the open folder dialog."""
    folder.mkdir(exist_ok=True)
    app.wait_until("dialog_text() is not None")
    app.type(str(folder))
    app.key("Return")
    app.wait_until("dialog_text() is None")
    app.settle()


def dismiss(app):
    """Close the open message, and give its text."""
    message = app.dialog()
    app.click("OK")
    return message
