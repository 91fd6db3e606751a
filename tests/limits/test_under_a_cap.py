"""Small files that stand for huge ones, and studies that cannot fit, with 1.5 GB of memory."""

import gzip
import io
import struct
import sys
import zlib

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
from limits.capped import run_capped
from limits.samples import IMAGES, ROWS, TABLES, members_of, ods, save_dicom, zipped
from numpy.lib.format import write_array_header_1_0

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap holds only on Linux")

TABLE = "--outcome y --site site --out out"
MEGABYTE = 2**20


def gzipped(path, piece, megabytes):
    path.write_bytes(gzip.compress(piece * (MEGABYTE // len(piece))) * megabytes)


def stray_cell(path, cell):
    ROWS.to_excel(path, index=False)
    book = openpyxl.load_workbook(path)
    book.active[cell] = 1
    book.save(path)


def padded_workbook(path):
    TABLES["a.xlsx"](path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, 4_100_000_000)
    path.write_bytes(content)


def arrays(path, shape):
    header = io.BytesIO()
    write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": shape})
    IMAGES["a.npz"](path)
    path.write_bytes(zipped(members_of(path.read_bytes()) | {"x.npy": header.getvalue()}))


def png(path, side):
    IMAGES["a.png"](path)
    content = bytearray(path.read_bytes())
    struct.pack_into(">II", content, 16, side, side)
    struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
    path.write_bytes(content)


def deflated_dicom(path):
    IMAGES["deflated.dcm"](path)
    content, deflater = path.read_bytes(), zlib.compressobj(wbits=-zlib.MAX_WBITS)
    block = deflater.compress(bytes(MEGABYTE)) + deflater.flush(zlib.Z_FULL_FLUSH)
    path.write_bytes(content[: 144 + struct.unpack_from("<I", content, 140)[0]] + block * 4000)


def parquet_of_gaps(path):
    table = pyarrow.table(dict.fromkeys(["site", "y"], pyarrow.nulls(2**24)))
    with pyarrow.parquet.ParquetWriter(path, table.schema) as writer:
        for _ in range(6):
            writer.write_table(table)


def stata(path):
    TABLES["a.dta"](path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"<N>") + 3, 2 * 10**9)
    path.write_bytes(content)


def patients(path, rows, sites, features=1):
    values = np.random.default_rng(0).integers(100, size=(rows, features))
    frame = pd.DataFrame(values).add_prefix("x")
    frame.assign(site=np.arange(rows) % sites, y=np.arange(rows) // sites % 2).to_parquet(path)


_REPEATED = (
    '<table:table-row table:number-rows-repeated="1000000"><table:table-cell office:value="1" '
    'office:value-type="float" table:number-columns-repeated="16000"/></table:table-row>'
)
FILES = {
    "line.csv.gz": (lambda p: gzipped(p, b"x", 20_000), "too many bytes in one line"),
    "rows.csv.gz": (lambda p: gzipped(p, b"1,a,0\n", 20_000), "needs at least"),
    "long.csv.gz": (lambda p: gzipped(p, b"x" * 999 + b"\n", 20_000), "needs at least"),
    "wide.csv": (lambda p: p.write_text("x," * 300_000), "too many columns"),
    "ragged.csv": (lambda p: p.write_text("x," * 200_000 + "\n1" * 200_000), "too many cells"),
    "a.csv.xz": (lambda p: p.write_bytes(b"\xfd7zXZ\0"), "Unzip the file"),
    "corner.xlsx": (lambda p: stray_cell(p, "XFD1048576"), "stray cells"),
    "far.xlsx": (lambda p: stray_cell(p, "ZZ500000"), "stray cells"),
    "padded.xlsx": (padded_workbook, "too many bytes"),
    "repeated.ods": (lambda p: p.write_bytes(ods(_REPEATED)), "stray cells"),
    "gaps.parquet": (parquet_of_gaps, "too many rows"),
    "rows.dta": (stata, "rows.dta"),
    "many.npz": (lambda p: arrays(p, (10**9, 1, 1)), "too many images"),
    "huge.npz": (lambda p: arrays(p, (2, 20_000, 20_000)), "too many pixels"),
    "heavy.npz": (lambda p: arrays(p, (50_000, 1024, 1024)), "needs at least 52.43 GB"),
    "huge.png": (lambda p: png(p, 60_000), "too many pixels"),
    "huge.dcm": (lambda p: save_dicom(p, Rows=65_535, Columns=65_535), "too many pixels"),
    "deflated.dcm": (deflated_dicom, "too many bytes"),
}
OTHERS = {
    f"study /dev/zero {TABLE}": "too many bytes in one line",
    "plan line.csv.gz": "too many bytes in one line",
    f"study tall.parquet {TABLE} --audit-runs 256": "Lower --audit-runs",
    f"study spread.parquet {TABLE} --model mlp --hidden 4096,4096": "--hidden",
    "study images.npz --sites 2 --out out": "Lower --batch-size",
    "study 0.csv --image file --image-size 1024 --sites 2 --outcome y --out out": "--image-size",
}


def command(name):
    if name.endswith((".png", ".dcm")):
        return f"study {name}.csv --image file --sites 2 --outcome y --out out"
    return f"study {name} " + ("--sites 2 --out out" if name.endswith(".npz") else TABLE)


EXPECTED = {command(name): words for name, (_, words) in FILES.items()} | OTHERS
VALID = "plan a.xlsx a.sav --outcome y --site site"


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    IMAGES["a.png"](folder / "0.png")
    for name, (write, _) in FILES.items():
        write(folder / name)
        (folder / f"{name}.csv").write_text(f"file,y\n{name},0\n0.png,1\n")
    patients(folder / "tall.parquet", 100_000, sites=2)
    patients(folder / "spread.parquet", 600, sites=30)
    np.savez(folder / "images.npz", x=np.zeros((48, 1024, 1024), np.uint8), y=np.arange(48) % 2)
    manifest = "".join(f"{n}.png,{n % 2}\n" for n in range(2000))
    (folder / "0.csv").write_text(f"file,y\n{manifest}")
    for name in ("a.xlsx", "a.sav"):
        TABLES[name](folder / name)
    return run_capped([*EXPECTED, VALID], folder)


@pytest.mark.parametrize("line", EXPECTED)
def test_refused_with_the_remedy(outcomes, line):
    status, printed = outcomes[line]
    assert status == 2
    assert EXPECTED[line] in printed


def test_valid_files_are_still_read(outcomes):
    assert outcomes[VALID][0] == 0
