"""Files and faces that several tests use."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from cephalo import CephaloError
from cephalo.checks import input_warnings
from cephalo.core.anatomy import SYMBOLS
from cephalo.core.case import Tracing
from cephalo.core.landmarks import Landmarks, Space

# An invented Class I face in mm, x anterior and y superior.
FACE = {
    "S": (0, 0), "N": (66, 9), "Po": (-22, -20), "Or": (54, -20), "A": (66, -48), "B": (61, -85),
    "Pog": (63, -98), "Gn": (61, -102), "Me": (57, -104), "Go": (-7, -74), "Ar": (-14, -28),
    "Co": (-12, -20), "R": (-10, -55), "ANS": (70, -43), "PNS": (19, -42), "UIT": (71, -69),
    "UIA": (62, -47), "LIT": (68, -67), "LIA": (57, -85), "UPM": (50, -66), "LPM": (51, -66),
    "UMT": (42, -64), "LMT": (43, -65), "Pn": (97, -34), "Sn": (83, -47), "Ls": (85, -60),
    "Li": (82, -76), "N'": (72, 5), "Pog'": (75, -97),
}  # fmt: skip


def face_points(**changes):
    return np.array([(FACE | changes)[symbol] or (np.nan, np.nan) for symbol in SYMBOLS], float)


def face_csv():
    return "landmark,x,y\n" + "".join(f"{s},{x + 0.5},{y}\n" for s, (x, y) in FACE.items())


def refusal(function, *arguments, **options):
    with pytest.raises(CephaloError) as caught:
        function(*arguments, **options)
    return caught.value


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def read_json(path):
    return json.loads(path.read_bytes())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_same_voxels(read, written):
    """The same values at the same patient positions, in whatever order they are stored."""
    k, j, i = np.indices(written.voxels.shape).reshape(3, -1)
    found = read.to_index(written.to_patient(np.column_stack([i, j, k])))
    assert read.voxels.size == written.voxels.size
    assert np.abs(found - found.round()).max() < 1e-2 and found.min() > -0.5
    i, j, k = found.round().astype(int).T
    np.testing.assert_array_equal(read.voxels[k, j, i], written.voxels.ravel())


def write_volume(volume, path, compress=False):
    image = sitk.GetImageFromArray(volume.voxels)
    image.SetOrigin(volume.origin.tolist())
    image.SetSpacing(volume.spacing.tolist())
    image.SetDirection((volume.axes / volume.spacing).ravel().tolist())
    sitk.WriteImage(image, str(path), compress)
    return path


def write_dicom(path, pixels, **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID = tags.pop("SOPClassUID", CTImageStorage)
    dataset.SOPInstanceUID = generate_uid()
    dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.Rows, dataset.Columns = pixels.shape[-2:]
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 16, 16, 15
    dataset.PixelRepresentation = 0
    dataset.PixelData = pixels.astype("<u2").tobytes()
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    dataset.is_little_endian, dataset.is_implicit_VR = True, False
    dataset.save_as(path, write_like_original=False)
    return path


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return [dataset]


def decimals(values):
    return [f"{value:.6f}" for value in np.ravel(values)]


def write_series(volume, folder, number=1, **tags):
    """Unsigned values with an intercept, under shuffled names and instance numbers."""
    folder.mkdir(parents=True, exist_ok=True)
    names = np.random.default_rng(number).permutation(len(volume.voxels))
    common = {
        "Modality": "CT",
        "SeriesInstanceUID": generate_uid(),
        "SeriesNumber": number,
        "ImageOrientationPatient": decimals((volume.axes / volume.spacing).T[:2]),
        "PixelSpacing": decimals(volume.spacing[1::-1]),
        "RescaleIntercept": -2000,
        "RescaleSlope": 1,
    }
    return [
        write_dicom(
            folder / f"{number}-{name}",
            volume.voxels[k].astype(int) + 2000,
            InstanceNumber=int(name),
            **common
            | {"ImagePositionPatient": decimals(volume.to_patient(np.array([0, 0, k])))}
            | tags,
        )
        for k, name in enumerate(names)
    ]


def edit_point(case, symbol, by):
    """Move a point of a case's markups by so many mm of LPS."""
    markups = read_json(case / "landmarks.mrk.json")
    (point,) = (p for p in markups["markups"][0]["controlPoints"] if p["label"] == symbol)
    point["position"] = np.add(point["position"], by).tolist()
    (case / "landmarks.mrk.json").write_text(json.dumps(markups))


def file_warnings(image):
    """The codes that a scan or film gets for what its reader noted."""
    tracing = Tracing(Landmarks({}, Space.PATIENT), file_notes=image.notes)
    return [notice.code for notice in input_warnings(tracing)]
