"""This module makes a copy of a scan's node in the head's own axes, with its transform."""

from functools import partial

import slicer
from slicer.i18n import tr as _

from cephalo.core.view import View
from CephCommon.scene import patients, records, rendering, volumes
from CephCommon.scene.records import Node
from CephCommon.worker import dependencies, jobs
from CephCommon.worker.tasks import Job, Steps


def orient(scan: Node, view: View) -> Steps[Node]:
    """Give the copy. The scan stays as it is; the new transform would put it onto the copy."""
    volumes.require_scan(scan)
    dependencies.require()
    yield from rendering.check_files(scan)
    call = partial(jobs.orient, volumes.read_scan(scan), view)
    volume, motion = yield Job(_("Orienting the head"), call)
    records.require(scan)
    name = scan.GetName()
    transform = records.add(
        "vtkMRMLLinearTransformNode", _("{name} to head axes").format(name=name)
    )
    in_ras = volumes.FLIP @ motion @ volumes.FLIP
    transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(in_ras))
    copy = volumes.add_scan(volume, _("{name} oriented").format(name=name))
    patients.show_volume(copy)
    return copy
