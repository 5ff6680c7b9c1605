import csv
import io
import random
import re

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from stats_tables import RECORDED, TARGETS, path, recorded, records, table

import shaderlab as sl
from shaderlab.stats import schema

HEADER = "Database,Pipeline type,Pipeline hash,Executable name,Subgroup size,VGPRs,Code size\n"
RGA = (
    "DEVICE,SCRATCH_MEM,THREADS_PER_WORKGROUP,WAVEFRONT_SIZE,AVAILABLE_LDS_BYTES,USED_LDS_BYTES,AVAILABLE_SGPRs,"
    "USED_SGPRs,SGPR_SPILLS,AVAILABLE_VGPRs,USED_VGPRs,VGPR_SPILLS,CL_WORKGROUP_X_DIMENSION,"
    "CL_WORKGROUP_Y_DIMENSION,CL_WORKGROUP_Z_DIMENSION,ISA_SIZE\n{},16,N/A,32,65536,0,106,45,0,256,{},2,N/A,N/A,N/A,400\n"
)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        file = tmp_path / "stats.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return sl.read_stats(file, **options)

    return read


@pytest.mark.parametrize(
    ("name", "driver"), list(zip(TARGETS, ["RADV", "RADV", "ANV", "NVK", "NVIDIA", "Turnip"], strict=True))
)
def test_every_cell_equals_the_csv_modules_reading(name, driver):
    stats = recorded(name)
    assert set(stats.driver) == {driver}
    for ours, theirs in zip(stats.to_dict("records"), records(name), strict=True):
        assert ours["pipeline"] == f"{theirs['Database']}#{theirs['Pipeline hash']}"
        assert (ours["executable"], ours["subgroup_size"]) == (
            theirs["Executable name"],
            int(theirs["Subgroup size"]),
        )
        for column in schema.statistics(stats):
            text = theirs.get(column, "")
            special = {"": None, "true": True, "false": False}
            assert ours[column] == (special[text] if text in special else int(text, 0))


def test_old_files_number_like_hashes_and_unknown_statistics(read):
    stats = read(
        "Database,Pipeline type,Pipeline hash,Executable name,VGPRs,Novelty\n"
        "fossils/a/x.foz,GRAPHICS,0000000000001e10,Vertex Shader,8,0.500000\n"
        "fossils/b/x.foz,GRAPHICS,1234567890123456,Fragment Shader,4,\n",
        target="Future 9000",
    )
    assert stats.pipeline.tolist() == ["a/x.foz#0000000000001e10", "b/x.foz#1234567890123456"]
    assert stats.Novelty.tolist() == [0.5, pd.NA]
    assert stats.stages.tolist() == ["vertex", "fragment"]
    assert set(stats.target) == {"Future 9000"}
    assert stats.architecture.isna().all()


def spreadsheet(text, pad=False, **dialect):
    rows, out = list(csv.reader(text.splitlines())), io.StringIO()
    width = max(map(len, rows)) * pad
    csv.writer(out, **dialect).writerows(row + [""] * (width - len(row)) for row in rows)
    return out.getvalue().replace("true", "TRUE").replace("false", "FALSE")


def recased(text, change):
    return re.sub("(?m)^(Database|DEVICE|run),.*", lambda header: change(header[0]), text)


@pytest.mark.parametrize("name", ["nvidia", "turnip"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + spreadsheet(text, pad=True),
        lambda text: "sep=;\n" + spreadsheet(text, delimiter=";"),
        lambda text: spreadsheet(text, delimiter="\t", quoting=csv.QUOTE_ALL),
        lambda text: "Nightly run,,\n\n" + text + ",,,\n\n",
        lambda text: text.replace("\n", "\r"),
        lambda text: text.rstrip(),
        lambda text: text.replace(",", ", "),
        lambda text: recased(text, str.upper),
        lambda text: recased(text, str.lower),
    ],
)
def test_a_spreadsheets_copy_reads_the_same(read, name, change):
    assert_frame_equal(read(change(path(name).read_text()), run="x"), sl.read_stats(path(name), run="x"))


@pytest.mark.parametrize(
    "text", [RGA.format("gfx1100", 10), "run,pipeline,driver,error,vgprs,LDS size\nr,a b,RADV,,8,512\n"]
)
def test_letter_case_and_spaces_in_other_formats(read, text):
    for copy in (recased(text, str.title), recased(text, str.lower), text.replace(",", ", ")):
        assert_frame_equal(read(copy), read(text))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "a.foz,COMPUTE,1.23457E+15,compute,64,8,100\n", "hashes into floats"),
        (HEADER + "a.foz,COMPUTE,10000000000,compute,64,8,100\n", "hashes into floats"),
        (HEADER + "a.foz,COMPUTE,00000000000000ab,compute,64,8,2.600\n", "'Code size' holds '2.600'"),
        (HEADER + 'a.foz,COMPUTE,00000000000000ab,compute,64,8,"2,600"\n', "thousands"),
        (HEADER + "a.foz,COMPUTE,00000000000000ab,compute,64,#REF!,1\n", "'VGPRs' holds '#REF!'"),
        (HEADER + "a.foz,COMPUTE,00000000000000ab,comp", "Expected 7 columns"),
        (HEADER + "Total,,,,,8,100\n", "needs a value for 'Pipeline hash'"),
        ("a.foz,COMPUTE,00000000000000ab,compute,64,8,100\n" + HEADER, "before the first header"),
        ("pipeline,driver,Driver pipeline hash\na,RADV,1.4E+19\n", "hashes into floats"),
        (RGA.format("Total", 1), "'Total' is not a device"),
        ("PIPELINE,DRIVER,VGPRS,VGPRS\na,RADV,8,8\n", "'VGPRS' appears twice"),
        (HEADER.encode("utf-16"), "UTF-8"),
        ("", "not a statistics file"),
        (b"PAR1 and no more", "Parquet"),
        (b"\x81FOSSILIZEDB\0\0\0\6", "pipeline_stats"),
    ],
)
def test_errors_name_the_file_and_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=f"stats.csv.*{cause}"):
        read(content)


def test_damaged_files_give_a_table_or_a_named_error(read, tmp_path):
    sl.write_stats(recorded("anv").head(4), tmp_path / "own.csv")
    seeds = [path("turnip").read_bytes()[:1500].rpartition(b"\n")[0], (tmp_path / "own.csv").read_bytes()]
    rng, outcomes = random.Random(1), set()
    for _ in range(120):
        data = bytearray(rng.choice([*seeds, RGA.format("gfx1100", 7).encode()]))
        at = rng.randrange(len(data))
        data[at : at + rng.choice([0, 1, 1, 9])] = rng.choice(
            [b"", b",", b"\n", b'"', b"\xff", b"-", b".", b"x", b"9" * 30]
        )
        try:
            outcomes.add(list(read(bytes(data)))[: len(schema.COLUMNS)] == list(schema.COLUMNS))
        except ValueError as error:
            outcomes.add("named" if "stats.csv" in str(error) else error)
    assert outcomes == {True, "named"}


def test_runs_are_never_pooled(read, tmp_path):
    both = sl.read_stats(RECORDED / "radv-*.csv", target="navi21")
    assert sl.averages(both).instructions.round().tolist() == [438, 443]
    joined = read(path("radv-25").read_text() + path("radv-26").read_text())
    assert sl.averages(joined).set_index("run").instructions.round().to_dict() == {
        "stats": 438,
        "stats (2)": 443,
    }
    for folder, name in (("old", "radv-25"), ("new", "radv-26")):
        sl.write_stats(recorded(name).assign(run="nightly"), tmp_path / folder / "stats.parquet")
    assert sl.read_stats(tmp_path / "old", tmp_path / "new").run.nunique() == 2
    with pytest.raises(ValueError, match="two runs"):
        sl.read_stats(path("radv-25"), path("radv-26"), run="one")


def test_ray_tracing_names_repeat_within_one_run(read):
    rows = "".join(f"a.foz,COMPUTE,00000000000000ab,{name},64,8,100\n" for name in ("raygen", "miss", "miss"))
    assert sl.pipeline_totals(read(HEADER + rows)).code_size.tolist() == [300]
    assert sl.pipeline_totals(read((HEADER + rows) * 2)).code_size.tolist() == [300, 300]


def test_targets(tmp_path):
    stats = sl.read_stats(path("anv"), path("radv-26"), target=["dg2", "navi21"])
    assert stats.target.unique().tolist() == ["dg2", "gfx1030"]
    assert stats.architecture.iloc[-1] == "AMD RDNA 2"
    sl.write_stats(stats, tmp_path / "own.csv")
    with pytest.raises(ValueError, match="it is for dg2"):
        sl.read_stats(tmp_path / "own.csv", target="navi21")
    with pytest.raises(FileNotFoundError, match="nowhere"):
        sl.read_stats(tmp_path / "nowhere.csv")


def test_a_folder_of_rga_files_is_one_run(tmp_path):
    for device in ("gfx1100", "gfx9999"):
        (tmp_path / f"{device}_lit_vert.csv").write_text(RGA.format(device, 10))
        (tmp_path / f"{device}_lit_frag.csv").write_text(RGA.format(device, 30).replace(",", ";"))
    totals = sl.pipeline_totals(sl.read_stats(tmp_path))
    columns = ["run", "pipeline", "target", "code_size", "vgprs", "spills", "scratch_size"]
    assert totals[columns].to_numpy().tolist() == [
        [tmp_path.name, "lit", device, 800, 30, 4, 16] for device in ("gfx1100", "gfx9999")
    ]


AWKWARD = ["=cmd()", "+1", "-x", "@a", "'quoted", "NA", "1e10", "007", 'a,"b"\nc', "größe", " padded "]


@pytest.mark.parametrize("save", ["write.csv", "write.parquet", "to_csv", "to_parquet"])
def test_round_trips(tmp_path, save):
    odd = table(
        *(
            (name, "compute", {"pipeline_hash": "0000000000001e10", "Big": 2**64 - 1, "=x": 0.1})
            for name in AWKWARD
        ),
        ("broken", None, {"status": "failed", "error": "-1\nline two", "driver_version": "25.10"}),
        architecture="AMD RDNA 3",
    )
    stats, file = schema.build(pd.concat([recorded(), odd])), tmp_path / save
    sl.write_stats(stats, file) if "." in save else getattr(stats, save)(file)
    assert_frame_equal(sl.read_stats(file), stats, check_exact=True)


def test_written_text_stays_text_in_a_spreadsheet(tmp_path):
    stats = table(*((name, "compute", {"=x": 2**63}) for name in [*AWKWARD, "'=already"]))
    sl.write_stats(stats, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert {"'1e10", "'007", "0x8000000000000000"} <= cells
    assert sl.read_stats(tmp_path / "out.csv").pipeline.tolist() == stats.pipeline.tolist()
    with pytest.raises(ValueError, match=r"\.parquet or \.csv"):
        sl.write_stats(stats, tmp_path / "out.xlsx")


def test_sample_stats():
    h100 = sl.sample_stats("h100")
    assert h100["Register Count"].tolist() == [int(row["Register Count"]) for row in records("nvidia")]
    with pytest.raises(ValueError, match="there are: h100"):
        sl.sample_stats("nothing")
