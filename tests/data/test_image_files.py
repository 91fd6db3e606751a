import sys

import numpy as np
import pandas as pd
from PIL import Image
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage, generate_uid

from crossward.data.images.pixels import read_picture
from crossward.data.load import load_cohort, load_new_rows
from crossward.plan import Plan
from crossward.schema import Schema


def save(path, shade=0, shape=(6, 5)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full(shape, shade, dtype=np.uint8)).save(path)


def save_dicom(path, values, photometric="MONOCHROME2", **tags):
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    data.SOPClassUID, data.SOPInstanceUID = SecondaryCaptureImageStorage, generate_uid()
    data.set_pixel_data(np.array(values, dtype=np.uint16), photometric, 12)
    data.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return path


def cohort_of(data, **settings):
    return load_cohort(Plan.of(data=data, **settings))


def test_class_folders_with_a_test_split(tmp_path, refusal):
    for split in ("train", "val", "test"):
        for shade, label in enumerate(("healthy", "ill")):
            save(tmp_path / split / label / "1.png", shade)
    (tmp_path / "notes.txt").write_text("not an image")
    cohort = cohort_of(tmp_path, sites=2, positive="ill")
    assert (cohort.features.shape, cohort.features.dtype) == ((6, 6, 5, 1), np.uint8)
    assert cohort.features[:, 0, 0, 0].tolist() == cohort.outcome.tolist()
    assert cohort.test.tolist() == [True] * 2 + [False] * 4
    assert load_cohort(cohort.plan).plan == cohort.plan

    save(tmp_path / "val" / "ill" / "2.jpg", shape=(9, 9, 3))
    assert cohort_of(tmp_path, sites=2, positive="ill").features.shape == (7, 64, 64, 3)
    assert cohort_of(tmp_path, sites=2, positive="ill", image_size=8).features.shape[1] == 8
    (tmp_path / "val" / "ill" / "3.png").write_text("damaged")
    assert "3.png cannot be read" in refusal(cohort_of, tmp_path, sites=2, positive="ill")
    save(tmp_path / "val" / "stray.png")
    assert "different depths" in refusal(cohort_of, tmp_path, sites=2, positive="ill")


def test_site_folders_and_dicom_patients(tmp_path, refusal, monkeypatch):
    for number, place in enumerate(("leeds/0/a", "leeds/1/b", "york/0/c", "york/1/d")):
        save_dicom(tmp_path / place, [[0, 9]], PatientID=f"P{number // 2}")
    cohort = cohort_of(tmp_path)
    assert (cohort.site_names, cohort.patient.tolist()) == (("leeds", "york"), [0, 0, 1, 1])
    assert "Drop --sites" in refusal(cohort_of, tmp_path, sites=2)
    monkeypatch.setitem(sys.modules, "pydicom", None)
    assert "extra `imaging`" in refusal(cohort_of, tmp_path)


def test_a_manifest_for_study_and_predict(tmp_path, refusal):
    for number in range(5):
        save(tmp_path / "scans" / f"{number}.png", number)
    rows = pd.DataFrame({"File": [f"scans/{n}.png" for n in range(5)], "y": [0, 1, 0, 1, 1]})
    rows = rows.assign(site=list("aabbb"), sex=list("FMFMX"), who=[7, 7, 8, 9, 9])
    rows.to_csv(tmp_path / "list.csv", index=False)
    settings = {"outcome": "y", "site": "site", "image": "file", "patient": "who"}
    cohort = cohort_of(tmp_path / "list.csv", **settings, subgroups="sex", where="sex!=X")
    assert cohort.features[:, 0, 0, 0].tolist() == [0, 1, 2, 3]
    assert (cohort.patient.tolist(), list(cohort.subgroups["sex"])) == ([0, 0, 1, 2], list("FMFM"))

    schema = Schema(outcome="y", classes=("0", "1"), image_shape=(4, 8, 3), pixel_type="uint8")
    images, kept = load_new_rows(tmp_path / "list.csv", schema, (), ["who"], image="File")
    assert (images.shape, list(kept)) == ((5, 4, 8, 3), ["File", "who"])
    loose, kept = load_new_rows(tmp_path / "scans", schema, ())
    np.testing.assert_array_equal(loose, images)
    assert kept["image"].tolist() == [f"{n}.png" for n in range(5)]

    rows.replace("scans/4.png", "scans/0.png").to_csv(tmp_path / "list.csv", index=False)
    assert "0.png is listed twice" in refusal(cohort_of, tmp_path / "list.csv", **settings)


def test_16_bits_and_orientation(tmp_path):
    Image.fromarray(np.array([[0, 257 * 100, 65535]], dtype=np.uint16)).save(tmp_path / "a.png")
    assert read_picture(tmp_path / "a.png").pixels.tolist() == [[0, 100, 255]]
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (8, 4)).save(tmp_path / "a.jpg", exif=exif)
    assert read_picture(tmp_path / "a.jpg").pixels.shape == (8, 4)


def test_dicom_is_shown_as_in_a_viewer(tmp_path):
    def shown(*arguments, **tags):
        path = save_dicom(tmp_path / "a.dcm", [[0, 1000, 1051, 4000]], *arguments, **tags)
        return read_picture(path).pixels.tolist()

    # Hounsfield units 0 to 255, from black to white.
    window = {"RescaleSlope": 1, "RescaleIntercept": -1000, "WindowCenter": 128, "WindowWidth": 256}
    assert shown(**window) == [[0, 0, 51, 255]]
    assert shown("MONOCHROME1", **window) == [[255, 255, 204, 0]]
    assert shown() == [[0, 64, 67, 255]]
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [2, 1000, 8])
    table.add_new("LUTData", "US", [10, 200])
    assert shown(VOILUTSequence=[table]) == [[10, 10, 200, 200]]
