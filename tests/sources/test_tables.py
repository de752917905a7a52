"""Recordings from CSV and Parquet. `awkward/expected.csv` is the right reading of each form."""

import gzip
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from mmwave_gym import load_recording
from mmwave_gym.tables import table as tables

AWKWARD = Path(__file__).with_name("awkward")
EXPECTED = np.loadtxt(AWKWARD / "expected.csv", np.float32, delimiter=",")
BEAMS = ",".join(f"beam_{beam}" for beam in range(6))
PCI = (57, 57, 57, 101, 101, 101)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, **keywords):
    Path("power.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_recording("power.csv", **keywords)


def wide(header=BEAMS, row="{v}", value="{:.1f}", table=EXPECTED):
    """`row` may use the values `v`, the sample `i`, its time `t` and its pass `p`."""
    lines = [
        row.format(v=",".join(map(value.format, values)), i=i, t=i / 2, p=i // 2)
        for i, values in enumerate(table)
    ]
    return "\n".join([header, *lines] if header else lines) + "\n"


def long(header="time_s,pci,ssb,rsrp", row="{t},{c},{b},{v}", time=lambda i, beam: i, absent=()):
    lines = [
        row.format(t=time(i, beam), i=i, c=PCI[beam], b=beam % 3, n=beam, v=f"{value:.1f}")
        for (i, beam), value in np.ndenumerate(EXPECTED)
        if (i, beam) not in absent
    ]
    return "\n".join([header, *lines]) + "\n"


def assert_expected(recording, absent=()):
    expected = EXPECTED.copy()
    for place in absent:
        expected[place] = -140
    np.testing.assert_array_equal(recording.power_db, expected)


@pytest.mark.parametrize(
    ("files", "keywords", "cell", "step_s"),
    [
        (["expected.csv"], {}, None, None),
        (["cell1.csv", "cell2.csv"], {}, [0, 0, 0, 1, 1, 1], None),
        (["spreadsheet.csv"], {}, None, None),
        (["scanner.csv"], {"carrier_hz": 27.5e9}, list(PCI), 2.0),
    ],
)
def test_the_awkward_files(files, keywords, cell, step_s):
    recording = load_recording([AWKWARD / name for name in files], **keywords)
    assert_expected(recording)
    assert (recording.cell if cell is None else recording.cell.tolist()) == cell
    assert recording.step_s == step_s


@pytest.mark.parametrize("carrier_hz", [None, 28e9])
def test_mixed_carriers_are_listed(carrier_hz):
    with pytest.raises(ValueError, match=r"carrier_hz=.*3\.6 GHz.*27\.5 GHz"):
        load_recording(AWKWARD / "scanner.csv", carrier_hz=carrier_hz)


WIDE = {
    "pandas": wide(",0,1,2,3,4,5", "{i},{v}"),
    "pandas without an index": wide("0,1,2,3,4,5"),
    "angles": wide("time,-50,-30,-10,10,30,50", "{t},{v}"),
    "cell numbers": wide("57,101,203,204,310,400"),
    "r": wide('"V1","V2","V3","V4","V5","V6"', "s{i},{v}"),
    "savetxt": wide(f"# {BEAMS}", value="{:.18e}").replace(",", " "),
    "aligned": wide(None, value="{:12.3f}").replace(",", ""),
    "time without a header": wide(None, "{t},{v}"),
    "labels without a header": wide(None, "Point {i},{v},ok"),
    "names": wide("Time,north,east,south,west,up,down,speed", "{t},{v},3"),
    "labels": wide(f"beam_index,pci,{BEAMS},best_rsrp,noise", "3,57,{v},-78,-85"),
    "rsrp beside sinr": wide("sinr_0,sinr_1," + BEAMS.replace("beam", "rsrp"), "3,4,{v}"),
    "title and notes": "Drive 7\n# Exported: 2025-04-03\nFrequency,28,,,,\n\n" + wide(),
    "units": wide(f"{BEAMS}\n" + ",".join(["[dBm]"] * 6)),
    "units on values": wide(value="{:.1f} dBm"),
    "totals": wide(f",{BEAMS}", "P{i},{v}") + "Total,-1,-1,-1,-1,-1,-1\n",
    "margins": wide(None, ",{v},"),
    "separator after rows only": wide(row="{v},"),
    "three decimals": wide(value="{:.3f}").replace(",", ";").replace(".", ","),
    "tabs and decimal commas": wide(None).replace(",", "\t").replace(".", ","),
    "typographic minus": wide().replace("-", "\u2212"),
    "old mac": wide().replace("\n", "\r").rstrip(),
    "latin-1": ("S\xfcd\n" + wide()).encode("latin-1"),
    "latest first": wide(f"time,{BEAMS}", "-{i},{v}", table=EXPECTED[::-1]),
    "time that starts over": wide(f"time,{BEAMS}", "{p},{v}").replace("\n5,", "\n0,"),
    "a row a cell": "time,cell,b0,b1,b2\n"
    + wide(None, "{t},57,{v}", table=EXPECTED[:, :3])
    + wide(None, "{t},101,{v}", table=EXPECTED[:, 3:]),
    "the serving cell": wide(f"time,cell,{BEAMS}", "{t},{p},{v}"),
    "reversed": wide(",".join(BEAMS.split(",")[::-1]), table=EXPECTED[:, ::-1]),
    "beams in rows": wide(
        "," + ",".join(f"t{i}" for i in range(12)), "Beam {i},{v}", table=EXPECTED.T
    ),
}


@pytest.mark.parametrize("form", WIDE)
def test_wide_forms(form):
    assert_expected(read(WIDE[form]))


@pytest.mark.parametrize("mark", ["", "-", "NaN", "n/a", " N/A ", "-inf", "-999"])
def test_marks_for_not_heard(mark):
    assert_expected(read(wide().replace("-81.6", mark, 1)), absent=[(0, 0)])


def test_a_sparse_first_row_is_data():
    table = EXPECTED.copy()
    table[0, 1:] = np.nan
    for header in (BEAMS, None):
        assert_expected(read(wide(header, table=table).replace("nan", "-")), [np.s_[0, 1:]])


def test_zero_among_dbm_is_ambiguous():
    text = wide().replace("-81.6", "0", 1)
    with pytest.raises(ValueError, match="not_heard=0 "):
        read(text)
    assert_expected(read(text, not_heard=0), absent=[(0, 0)])
    assert read(text, not_heard=[]).power_db[0, 0] == 0


def test_labels_come_from_columns():
    names = ",".join(f"pci{cell}_ssb{beam % 3}" for beam, cell in enumerate(PCI))
    recording = read(wide(f"Time (ms),run,x,y,{names}", "{i}0,r{p},{i},7,{v}"))
    assert_expected(recording)
    assert recording.sequence.tolist() == [f"r{i // 2}" for i in range(12)]
    assert recording.cell.tolist() == list(PCI)
    assert recording.position_m.tolist() == [[i, 7] for i in range(12)]
    assert recording.step_s == 0.01

    named = read(wide(f"lap,e,n,{BEAMS}", "{p},{i},7,{v}"), sequence="Lap", position_m=["e", "n"])
    assert named.sequence.tolist() == [i // 2 for i in range(12)]
    np.testing.assert_array_equal(named.position_m, recording.position_m)
    Path("laps.csv").write_text("lap\n" + "".join(f"{i // 2}\n" for i in range(12)))
    assert read(wide(), sequence="laps.csv").sequence_number.tolist() == named.sequence.tolist()


def test_a_counter_is_no_sequence():
    assert read(wide(f"seq,{BEAMS}", "{i},{v}")).sequence is None


def test_degrees_become_metres():
    position_m = read(wide(f"Latitude,Longitude,{BEAMS}", "60.0{i:02},8.0,{v}")).position_m
    np.testing.assert_allclose(position_m[10], [0, 1114], atol=1)


@pytest.mark.parametrize(
    ("text", "message", "fix"),
    [
        (
            wide(f"csi_0,csi_1,{BEAMS}", "-70,-71,{v}"),
            r"'csi_\*', 'beam_\*'",
            {"power_column": "beam_*"},
        ),
        (wide(f"omni,{BEAMS}", "-80,{v}"), "whether 'omni'", {"power_column": "beam"}),
        (wide(None, "{v},{p}"), '"column 1:column 6"', {"power_column": "column 1:column 6"}),
        (wide(None, "{t},48.1,{v}"), "column 1', 'column 2'", {"power_column": range(2, 8)}),
        (wide(None, table=EXPECTED.T), "beam_axis=0 for 6", {"beam_axis": 0}),
        (wide(f"ue,run,{BEAMS}", "1,{p},{v}"), "'ue', 'run'", {"sequence": ["ue", "run"]}),
        (
            long("t,pci,ssb,SS_RSRP,DMRS_RSRP", "{t},{c},{b},{v},-70"),
            "'SS_RSRP', 'DMRS_RSRP'",
            {"power_column": "ss_rsrp"},
        ),
        (
            long("t,pci,ssb,rsrp0,rsrp1", "{t},{c},{b},{v},-70", lambda i, b: i + b / 1e3),
            "'rsrp0', 'rsrp1'",
            {"power_column": "rsrp0"},
        ),
        (long("k,pci,ssb,rsrp"), "time_column=", {"time_column": "k"}),
        (long("t,mast,ssb,rsrp"), "two powers in one scan", {"cell": "mast"}),
        (long("t,pci,k,rsrp"), "two powers in one scan", {"beam_column": "k"}),
    ],
    ids=range(11),
)
def test_ambiguity_names_the_choices(text, message, fix):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert_expected(read(text, **fix))


def test_linear_power_needs_units_and_keeps_tiny_values():
    text = wide(value="{:.9e}", table=10 ** (EXPECTED.astype(float) / 10 - 40))
    with pytest.raises(ValueError, match="units are ambiguous"):
        read(text)
    np.testing.assert_allclose(read(text, units="linear").power_db, EXPECTED - 400, atol=1e-4)


def clock(form, start=datetime(2019, 12, 31, 23, 59, 54)):
    return lambda i, beam: format(start + timedelta(seconds=i, milliseconds=beam - 2), form)


LONG = {
    "seconds": (long(), 1),
    "unix milliseconds": (
        long("timestamp,pci,ssb,rsrp", time=lambda i, b: 1.7e12 + 20 * i + b),
        0.02,
    ),
    "iso": (long(time=clock("%Y-%m-%dT%H:%M:%S.%f+01:00")), 1),
    "dotted": (long(time=lambda i, b: clock("%Y.%m.%d_%H.%M.%S")(i, 2)), 1),
    "american": (long(time=clock("%m/%d/%Y %I:%M:%S.%f %p")), 1),
    "month names": (long("date,time,pci,ssb,rsrp", time=clock("%d-%b-%Y,%H:%M:%S.%f")), 1),
    "across midnight": (long(time=clock("%H:%M:%S.%f")), 1),
    "slow scans": (long(time=lambda i, beam: i + beam * 0.13), 1),
    "whole seconds": (long(time=lambda i, beam: 2 * i + beam // 3), 2),
    "no pause": (long(time=lambda i, beam: 6 * i + beam), 6),
    "a break": (long(time=lambda i, beam: i + 500 * (i > 6) + beam / 1e3), 1),
    "numbered": (long("sample,beam,power_dbm", "{i},beam {n}{n},{v}"), None),
    "by place": (long("x,y,beam_id,power", "{i},0,{n},{v}"), None),
    "forty columns": (
        long(
            "time_s,pci,ssb,rsrp," + ",".join(f"field{k}" for k in range(36)),
            "{t},{c},{b},{v}" + ",-1" * 36,
            lambda i, beam: i + beam / 1e3,
        ),
        1,
    ),
}


@pytest.mark.parametrize("form", LONG)
def test_long_forms(form):
    text, step_s = LONG[form]
    recording = read(text)
    assert_expected(recording)
    assert recording.step_s == step_s


@pytest.mark.parametrize("seed", range(20))
def test_scans_survive_jitter_absent_beams_and_any_order(seed):
    random = np.random.default_rng(seed)
    share, spread_s = random.uniform(0, 0.6), random.choice([0, 0.002, 0.1])
    absent = [(i, b) for i, b in np.ndindex(12, 6) if b != i % 6 and random.random() < share]
    text = long(time=lambda i, beam: i + random.uniform(-spread_s, spread_s), absent=absent)
    header, *lines = text.splitlines()
    random.shuffle(lines)
    assert_expected(read("\n".join([header, *lines, ""])), absent)


@pytest.mark.parametrize(
    ("column", "wanted", "other"),
    [
        ("Freq (MHz)", 27500.16, 3600),
        ("carrier", "27.5 GHz", "3.6 GHz"),
        ("NR-ARFCN", 2070833, 640000),
    ],
)
def test_carriers_in_any_unit(column, wanted, other):
    text = long(f"t,pci,ssb,rsrp,{column}", "{t},{c},{b},{v}," + str(wanted))
    assert_expected(read(f"{text}0,57,0,-60,{other}\n", carrier_hz=27.5e9))


def test_a_phones_log_of_the_serving_cell():
    lines = [
        f"2019.12.14_10.16.{second},-8.4,51.9,{cell},5G,{rsrp},-,-110"
        for second, cell, rsrp in [
            (30, 7, -90),
            (31, 7, -91),
            (31, 7, -91),
            (32, 9, -85),
            (33, 9, -84),
        ]
    ]
    text = "\n".join(["Timestamp,Longitude,Latitude,CellID,Mode,RSRP,SNR,NRxRSRP", *lines, ""])
    power_db = read(text, power_column="RSRP").power_db
    assert power_db.tolist() == [[-90, -140], [-91, -140], [-140, -85], [-140, -84]]


def test_receivers_at_the_same_times_are_sequences():
    recording = read(long("ue,t,pci,ssb,rsrp", "{t},{c},{b},{v}", lambda i, b: f"{i // 4},{i % 4}"))
    assert_expected(recording)
    assert recording.sequence.tolist() == [i // 4 for i in range(12)]


def test_repeats_within_a_scan_are_averaged_only_on_request():
    header, *lines = long(time=lambda i, beam: i + beam / 1e3).splitlines()
    again = (
        long(time=lambda i, beam: i + 0.0025 + beam / 1e3)
        .replace("-81.6", "-91.6", 1)
        .splitlines()[1:]
    )
    text = "\n".join([header, *lines, *again, ""])
    with pytest.raises(ValueError, match="scan_s="):
        read(text)
    power_db = read(text, scan_s=0.5).power_db
    assert power_db[0, 0] == pytest.approx(-81.6 + 10 * np.log10(0.55))
    np.testing.assert_allclose(power_db[1:], EXPECTED[1:])


def test_files_of_cells_must_agree_in_time():
    Path("a.csv").write_text(wide(f"time,{BEAMS}", "{i},{v}"))
    Path("b.csv").write_text(wide(f"time,{BEAMS}", "1{i},{v}"))
    with pytest.raises(ValueError, match="times of a.csv and b.csv differ"):
        load_recording(["a.csv", "b.csv"])


def test_empty_rows_keep_cells_in_step():
    table = EXPECTED.copy()
    table[1, :3] = table[9, 3:] = np.nan
    for name, part in (("a.csv", table[:, :3]), ("b.csv", table[:, 3:])):
        Path(name).write_text(wide("b1,b2,b3", table=part).replace("nan", ""))
    assert_expected(load_recording(["a.csv", "b.csv"]), [np.s_[1, :3], np.s_[9, 3:]])


@pytest.mark.parametrize(
    ("text", "keywords", "message"),
    [
        ("", {}, "empty"),
        (BEAMS, {}, "no rows of numbers"),
        (wide()[:-14], {}, "line 13 has 4 values.*truncated"),
        (wide()[:-4], {}, "truncated"),
        (wide().replace("-84.2", "#DIV/0!"), {}, "line 3, column 'beam_1': '#DIV/0!' is no number"),
        (wide() + wide(), {}, "line 14, column 'beam_0'"),
        (wide().encode("utf-16"), {}, "UTF-8"),
        (bytes(range(256)) * 50, {}, "power.csv"),
        (wide(), {"sequence": "lap"}, "no 'lap'.*'beam_0'"),
        (wide(), {"carrier_hz": 28e9}, "no column of carriers"),
        (long(time=lambda i, beam: f"15:{i:02}.{beam}"), {}, "line 2.*no time"),
        (long(time=lambda i, b: f"0{1 + i % 2}/0{2 - i % 2}/2025 10:00:{i:02}"), {}, "day first"),
        (long().replace("0,57,0,", "0,,0,", 1), {}, "line 2 has a power but no 'pci'"),
    ],
    ids=range(13),
)
def test_broken_tables_are_refused_with_the_cause(text, keywords, message):
    with pytest.raises(ValueError, match=message):
        read(text, **keywords)


def test_oversized_tables_are_refused_unread():
    for size, start in ((15 * 10**9, wide(table=np.tile(EXPECTED, (3000, 1)))), (10**11, "")):
        with Path("huge.csv").open("w") as file:
            file.write(start.replace(".", "").replace("-8", "").replace("-7", ""))
            file.truncate(size)
        with pytest.raises(ValueError, match="limit"):
            load_recording("huge.csv")


def test_blocks_join_up(monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_CHARACTERS", 50)
    assert_expected(read(wide(f"note,{BEAMS}", '"two\nlines",{v}')))
    assert_expected(read(LONG["american"][0]))


def test_gzip():
    packed = gzip.compress(wide().encode())
    Path("power.csv.gz").write_bytes(packed)
    assert_expected(load_recording("power.csv.gz"))
    Path("power.csv.gz").write_bytes(packed[:-20])
    with pytest.raises(ValueError, match="not a whole gzip"):
        load_recording("power.csv.gz")


def test_parquet_wide_long_and_with_lists():
    moments = [datetime(2025, 4, 3) + timedelta(seconds=i / 4) for i in range(12)]
    forms = [
        {"time": moments, **{str(beam): EXPECTED[:, beam] for beam in range(6)}},
        {"time": [moment - moments[0] for moment in moments], "power": EXPECTED.tolist()},
        {
            "time": np.repeat(np.array(moments, "M8[ns]"), 6),
            "cell": pa.array(list("aaabbb") * 12).dictionary_encode(),
            "beam": [0, 1, 2] * 24,
            "rsrp": EXPECTED.ravel(),
        },
    ]
    for form in forms:
        pyarrow.parquet.write_table(pa.table(form), "power.parquet")
        recording = load_recording("power.parquet")
        assert_expected(recording)
        assert recording.step_s == 0.25
    for content in (b"", Path("power.parquet").read_bytes()[:-30]):
        Path("power.parquet").write_bytes(content)
        with pytest.raises(ValueError, match="not a whole Parquet"):
            load_recording("power.parquet")


def test_read_columns():
    Path("route.csv").write_text("Walk\n\nwho;x\nAnn;1,5\nBo;-\n")
    columns = tables.read_columns("route.csv")
    assert columns["who"].tolist() == ["Ann", "Bo"]
    np.testing.assert_array_equal(columns["x"], [1.5, np.nan])
