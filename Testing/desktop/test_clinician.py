"""The clinician's whole path on a real head, in one module of the real window."""

import numpy as np
import pytest
from pypdf import PdfReader

import cephalo
from desktop.workspace import (
    DEGREE,
    analyse,
    angle,
    choose_folder,
    fill_in,
    radiograph,
    table,
    view_box,
)


def test_load_analyse_correct_and_report(app, data, tmp_path):
    head = data / "heads" / "adult.nii.gz"
    expected = cephalo.analyze(head, tmp_path / "command")
    app.open_module("CephDRR")
    app.load_volume(head)
    analyse(app)
    label = f"Class {expected['classification']['label']}"
    assert app.text("classLabel") == label
    for name in ("SNA", "SNB", "ANB", "FMA"):
        assert angle(app, name) == pytest.approx(expected["measurements"][name]["value"], abs=0.1)
    assert view_box(app)[3] > 0.8 * app.run("slicer.app.layoutManager().viewport().height")
    assert radiograph(app).std() > 35
    facing = app.run("""
        camera = slicer.util.getNodesByClass("vtkMRMLCameraNode")[0].GetCamera()
        camera.GetDirectionOfProjection(), camera.GetViewUp()
    """)
    assert abs(facing[0][0]) > 0.95 and facing[1][2] > 0.9

    start, seen = np.array(app.point("B")), [angle(app, "ANB")]
    end = app.run("to_screen(world)", world=(app.world_of("B") + np.array([0, 12, 0])).tolist())
    target = app.world_at(end)
    seen += [angle(app, "ANB") for _ in app.dragging(start, end, steps=6)]
    assert (np.diff(seen) < -0.5).all() and app.text("classLabel") != label
    assert np.linalg.norm(app.world_of("B") - target) < 0.5

    fill_in(app, "nameEdit", "Jane Doe")
    app.click("Write report...")
    choose_folder(app, tmp_path / "report")
    assert str(tmp_path / "report" / "report.pdf") in app.text("writtenLabel")
    assert app.run("in_sight(widget('Open report')) and in_sight(widget('classLabel'))")
    text = "".join(page.extract_text() for page in PdfReader(tmp_path / "report/report.pdf").pages)
    assert "Jane Doe" in text and app.text("classLabel") in text
    assert table(app)["ANB"][0].endswith(DEGREE) and table(app)["ANB"][0] in text
    assert app.run("slicer.util.selectedModule()") == "CephDRR"

    children = app.run("""
        tree = slicer.mrmlScene.GetSubjectHierarchyNode()
        scan = tree.GetItemByDataNode(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLVolumeNode"))
        items = []
        tree.GetItemChildren(tree.GetItemParent(scan), items)
        tree.GetItemName(tree.GetItemParent(scan)), sorted(map(tree.GetItemName, items))
    """)
    assert children[0] == "adult"
    assert {*children[1]} >= {"adult", "adult DRR", "adult landmarks", "adult landmarks tracing"}
