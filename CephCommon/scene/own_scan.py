"""This module brings the scan of an opened case into the scene, for correcting it in 3D."""

from functools import partial

from slicer.i18n import tr as _

from cephalo.core.geometry import affine
from cephalo.workflows.comparison.scans import Visit, scan_of
from CephCommon.scene import cases, patients, points, records, rendering, volumes
from CephCommon.scene.records import Node
from CephCommon.worker import dependencies
from CephCommon.worker.tasks import Job, Steps


def load(point_list: Node) -> Steps[Node | None]:
    """Look where the scan was analysed, and near the case. It must give the case's radiograph."""
    dependencies.require()
    tracing = points.read_tracing(point_list, with_pixels=True)
    visit = Visit(tracing, cases.folder_of(point_list))
    volume = yield Job(_("Looking for the case's scan"), partial(scan_of, visit, ""))
    records.require(point_list)
    image = points.image_of(point_list)
    if volume is None or image is None:
        return None
    scan = records.add(volumes.KIND, _("{name} scan").format(name=image.GetName()))
    as_analysed = affine(volume.axes, volume.origin)
    volumes.write(scan, volume.voxels, points.to_world(point_list, tracing.picture) @ as_analysed)
    rendering.link(image, scan, as_analysed)
    rendering.write_view(scan, visit.view)
    if patients.tracing() is point_list:
        patients.show(image, point_list)
    return scan
