"""This script retakes the manual's picture of desktop Slicer, on the synthetic head.

SLICER=/path/to/Slicer python Testing/take_pictures.py
"""

from desktop import workspace
from desktop.driver import ROOT, start_desktop

PICTURE = ROOT / "docs" / "workspace.png"


def main():
    with start_desktop() as app:
        app.open_module("CephDRR")
        app.run("widget('syntheticButton').click()")
        app.settle()
        workspace.analyse(app)
        workspace.nudge(app, "B", by=(6, 0))
        app.move((0, 0))
        app.screenshot().save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
