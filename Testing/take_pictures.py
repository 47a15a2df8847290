"""Remake the pictures of docs/clinic.md, on the test host: python Testing/take_pictures.py"""

from pathlib import Path

import numpy as np
from host import user
from host.application import MODULES, Application
from host.slice_view import SliceView
from PIL import Image, ImageQt

from cephalo.core.anatomy import INDEX

ROOT = Path(__file__).parents[1]
PANEL, SIDE = 470, 700


def save(panel, view, name):
    frame = user.unwrap(panel.parent)
    frame.resize(PANEL, SIDE)
    user.settle()
    page = Image.new("RGB", (frame.width() + SIDE, SIDE))
    page.paste(ImageQt.fromqpixmap(frame.grab()))
    page.paste(view.picture(), (frame.width(), 0))
    page.save(ROOT / "docs" / f"{name}.png", optimize=True)


def main():
    application = Application()
    application.load_modules([ROOT / name for name in MODULES])
    view = SliceView(application, (SIDE, SIDE))
    drr, landmarks, classify = map(application.open_panel, MODULES)
    user.run(drr.ui.syntheticButton)
    user.run(drr.ui.renderButton)
    save(drr, view, "slicer-drr")
    user.run(landmarks.ui.detectButton)
    landmarks.ui.pointTable.setCurrentCell(INDEX["B"], 0)
    save(landmarks, view, "slicer-landmarks")
    pixel = view.pixel_of(
        classify.ui.listSelector.currentNode().GetNthControlPointPosition(INDEX["B"])
    )
    list(view.drag(pixel, pixel + np.array([32, 0, 0])))
    view.move([5, 5])
    save(classify, view, "slicer-classify")
    application.quit()


if __name__ == "__main__":
    main()
