"""One small valid file of each format, and workbooks written by hand."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
from PIL import Image
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    ExplicitVRLittleEndian,
    SecondaryCaptureImageStorage,
)

ROWS = pd.DataFrame(
    {
        "age": np.arange(40.0, 64.0),
        "ward": ["East", "Nord-Ost", "Süd"] * 8,
        "seen": [f"2024-01-{day:02}" for day in range(1, 25)],
        "site": ["a", "b"] * 12,
        "y": [0, 0, 1, 1] * 6,
    }
)
PIXELS = np.arange(36, dtype=np.uint8).reshape(6, 6)
_ODF = "urn:oasis:names:tc:opendocument:xmlns"


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, compression)
    return content.getvalue()


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def ods(more_rows=""):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in [ROWS.columns, *ROWS.to_numpy()]
    )
    spaces = " ".join(f'xmlns:{name}="{_ODF}:{name}:1.0"' for name in ("office", "table", "text"))
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f'<manifest:manifest xmlns:manifest="{_ODF}:manifest:1.0"/>',
            "content.xml": f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="rows">{rows}{more_rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        }
    )


def save_dicom(path, syntax=ExplicitVRLittleEndian, **tags):
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.SOPClassUID, data.SOPInstanceUID = SecondaryCaptureImageStorage, "1.2.3"
    data.set_pixel_data(PIXELS.astype(np.uint16), "MONOCHROME2", 12, generate_instance_uid=False)
    data.file_meta.TransferSyntaxUID = syntax
    data.update({"WindowCenter": 20, "WindowWidth": 30, "PatientID": "7", **tags})
    data.save_as(path, enforce_file_format=True)


TABLES = {
    "a.csv": lambda path: ROWS.to_csv(path, index=False),
    "a.txt": lambda path: ROWS.to_csv(path, sep="\t", index=False, encoding="utf-16", quoting=1),
    "a.csv.gz": lambda path: path.write_bytes(
        gzip.compress(ROWS.to_csv(sep=";", decimal=",").encode(), mtime=0)
    ),
    "a.xlsx": lambda path: ROWS.to_excel(path, index=False),
    "a.ods": lambda path: path.write_bytes(ods()),
    "a.parquet": lambda path: ROWS.to_parquet(path, compression=None),
    "a.sav": lambda path: pyreadstat.write_sav(ROWS, path),
    "a.zsav": lambda path: pyreadstat.write_sav(ROWS, path, compress=True),
    "a.dta": lambda path: pyreadstat.write_dta(ROWS, path),
    "a.xpt": lambda path: pyreadstat.write_xport(ROWS, path),
}
IMAGES = {
    "a.npz": lambda path: np.savez(path, x=np.tile(PIXELS, (24, 1, 1)), y=ROWS["y"]),
    "a.png": lambda path: Image.fromarray(PIXELS).save(path),
    "a.jpg": lambda path: Image.fromarray(PIXELS).convert("RGB").save(path),
    "a.dcm": save_dicom,
    "deflated.dcm": lambda path: save_dicom(path, DeflatedExplicitVRLittleEndian),
}
