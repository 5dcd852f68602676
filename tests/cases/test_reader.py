import csv
import gzip
import io
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abduce import learn_structure
from abduce.io.cases import reader
from abduce.io.cases.columns import distinct, numbers_of, read_numbers, restored
from abduce.io.cases.reader import read_cases
from abduce.io.cases.writer import write_cases
from abduce.storage import loads
from abduce.support.errors import AbduceError

CLEAN = "Smoker,Größe,Cough\nyes,tall,dry\nno,,wet\nno,short,?\n"
EXPECTED = {
    "Smoker": ["yes", "no", "no"],
    "Größe": ["tall", None, "short"],
    "Cough": ["dry", "wet", None],
}
QUOTED = "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines())
SAVED = {
    "plain": CLEAN.encode(),
    "no last newline": CLEAN.strip().encode(),
    "Excel CSV UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel CSV in Germany": CLEAN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
    "Excel Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "declared separator": ("sep=|\n" + CLEAN.replace(",", "|")).encode(),
    "title rows": ("Clinic export,,\n,,\n" + CLEAN).encode(),
    "groups above the header": ("Person,,Signs\n" + CLEAN).encode(),
    "comment": ("# From the clinic\n" + CLEAN).encode(),
    "blank lines": CLEAN.replace("\n", "\n\n").encode(),
    "spare columns": CLEAN.replace("\n", ",,\n").encode(),
    "padded": CLEAN.replace(",", " , ").encode(),
    "quoted": QUOTED.encode(),
    "apostrophes": QUOTED.replace('"', "'").encode(),
    "rows of empty cells": CLEAN.replace("no,,", ', ,\n"","",""\nno,,').encode() + b",,\n,,\n",
    "pasted with a fence": f"```csv\n{CLEAN}```\n".encode(),
    "footer": (CLEAN + ",,\nSource: the clinic,,\n(3 rows)\n").encode(),
    "R's write.table": (
        '"Smoker" "Größe" "Cough"\n"1" "yes" "tall" "dry"\n"2" "no" NA "wet"\n"3" "no" "short" NA\n'
    ).encode(),
    "Netica": (
        "// ~->[CASE-1]->~\n/* Of the clinic,\n in May */\n\nSmoker  Größe\tCough\n"
        "yes     tall\t\tdry  // the first\nno  *  wet\n// Late\nno      short *\n"
    ).encode(),
    "joined files": CLEAN.replace("no,,", "\ufeffSmoker,Größe,Cough\nno,,").encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(data, *expected, name="cases.csv", **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return read_cases(tmp_path / name, expected, **options)

    return read


def listed(cases):
    return {name: list(column) for name, column in cases.items()}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_cases(read, way):
    assert listed(read(SAVED[way])) == EXPECTED
    assert listed(read(SAVED[way], *EXPECTED)) == EXPECTED


def test_a_frame_is_written_like_its_chunks(tmp_path):
    frame, path = pd.DataFrame({"A": ["=x", None], 2: [0.1, np.nan]}), tmp_path / "out.csv"
    for cases in frame, [frame[:1], frame[1:]]:
        write_cases(cases, path, replace=True)
        assert path.read_text() == "A,2\n'=x,0.1\n?,\n"
    with pytest.raises(AbduceError, match="same columns"):
        write_cases([frame, {"A": ["y"]}], path, replace=True)


def test_packed_files(read):
    assert listed(read(gzip.compress(CLEAN.encode()), name="cases.csv.gz")) == EXPECTED


def test_lines_count_titles_blanks_and_cells_of_several_lines(read):
    cases = read('Title\nA,B\nx,"one\ntwo"\ny,z\n')
    assert cases.lines.tolist() == [3, 5]
    assert cases.notes == ["skipped 1 row above the header on line 2"]
    assert read("A,B\nx,y\n\nz,w\n\n\n").lines.tolist() == [2, 4]


def test_a_row_of_sums_is_left_out_unless_its_label_is_a_state(read):
    cases = read("id;B\n1;20\n2;30\n\nTotal;50\n")
    assert (list(cases["B"]), cases.notes) == (["20", "30"], ["skipped the Total row on line 5"])
    assert read("Loss,B\ntotal,20\nnone,30\ntotal,50\n").count == 3


WARDS = "Visit,Ward,Beds\n1,east,4\n2,east,7\n3,west,2\n4,west,5\n5,west,1\n6,east,3\n7,west,8\n"


@pytest.mark.parametrize(
    "text",
    [
        WARDS + "Total,,30\n,,\n,,\n",
        WARDS + ",,\n,TOTAL:,30\n",
        WARDS + "Summe,,30\nAverage,,4.3\nCount,7,7\n",
        WARDS + "Total,30\n",
        WARDS + ",,30\n",
        WARDS + ",Yhteensä,30\n",
        WARDS.replace("3,west", ",east Total,11\n3,west") + ",Grand Total,30\n",
        WARDS.replace("3,west", "Subtotal,,11\n3,west"),
        WARDS.replace("3,west", "Total,,11\nVisit,Ward,Beds\n3,west") + "Total,,19\n",
    ],
)
def test_summaries_are_skipped_with_a_note_wherever_their_label_stands(read, text):
    cases = read(text)
    assert listed(cases) == listed(read(WARDS))
    assert " row on line " in cases.notes[0]


@pytest.mark.parametrize("row", [",,29", "8,average,30", ",east,30", ",Knee Total,2", "?,?,?"])
def test_a_case_that_resembles_a_summary_is_kept(read, row):
    assert read(f"{WARDS}{row}\n").count == 8


def test_a_declared_state_is_no_summary(tmp_path):
    (tmp_path / "a.csv").write_text("Loss,Age\nnone,3\nnone,4\nnone,9\nTotal,5\n")
    network = loads("variable Loss: none, total")
    assert read_cases(tmp_path / "a.csv", network.variables).count == 4


def test_a_row_of_units_is_skipped_but_not_a_state_above_readings(read):
    cases = read("Id,T,P,S\n-,°C,[kPa],\n1,38.5,101,x\n2,NA,99,y\n")
    assert (cases.lines.tolist(), cases.notes) == ([3, 4], ["skipped the row of units on line 2"])
    assert read("T,S\nfever,\n38.5,x\n37,y\n").count == 3
    assert read("T,S\n,-\n38.5,+\n37,+\n").count == 3


def test_a_star_is_a_gap_unless_it_is_a_rating(read):
    assert listed(read("A,B\n*,*\nx,**\n")) == {"A": [None, "x"], "B": ["*", "**"]}


def test_a_header_alone_is_no_cases(read):
    assert listed(read("A,B\n")) == {"A": [], "B": []}


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        ("", "no-cases", "is empty"),
        ("yes,no\nno,no\nyes,yes\n", "no-header", "line 1 looks like a case"),
        ("A,B,A\nx,y,z\n", "duplicate-column", "named A"),
        ("A,B\nx,y\nu,v\nx,y,z\n", "ragged-row", "csv:4: this row has 3 cells"),
        ('A,B\nx,y\nx,"y\nu,v\n', "bad-quotes", "csv:3"),
        (b"PK\x03\x04...", "not-text", "workbook"),
        (b"A,B\n\0\1\2", "not-text", "not a text file"),
    ],
)
def test_refusals_name_the_cause(read, data, code, words):
    with pytest.raises(AbduceError, match=words) as caught:
        read(data)
    assert caught.value.code == code


def test_an_endless_row_is_refused(read, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_BYTES", 64)
    monkeypatch.setattr(reader, "LONGEST_ROW", 256)
    with pytest.raises(AbduceError, match="row over the limit"):
        read("A,B\nx," + "y" * 1000)


TEXT = st.text("ab ,;\t\"'\n=-é1", max_size=12) | st.just("long " * 20)


@given(
    st.lists(st.tuples(TEXT, TEXT, TEXT), max_size=30),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-16"]),
    st.sampled_from([32, 50, 2**20]),
)
def test_cells_match_the_csv_module_wherever_chunks_end(
    tmp_path_factory, rows, separator, quoting, encoding, size
):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("A", "B", "C"), *rows])
    path.write_bytes(text.getvalue().encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "CHUNK_BYTES", size)
        patch.setattr(reader, "_BYTES_A_COLUMN", 0)
        cases = listed(read_cases(path, "ABC"))
    rows = [row for row in rows if any(map(restored, row))]
    assert cases == {n: [restored(r[at]) or None for r in rows] for at, n in enumerate("ABC")}
    write_cases(cases, path, replace=True)
    assert listed(read_cases(path, "ABC")) == cases


@given(st.lists(st.integers(0, 2**64 - 1) | st.integers(0, 5)))
def test_distinct_numbers_each_value_once(values):
    keys = np.array(values, np.uint64)
    codes, examples = distinct(keys)
    assert len(examples) == len(set(values))
    assert keys[examples][codes].tolist() == values


@pytest.mark.parametrize(
    ("texts", "mark", "expected"),
    [
        (["1.5", "-2e3", "NA", "inf", "x"], ".", [1.5, -2000, math.nan, math.nan, math.nan]),
        (["38,4", "1.234,5", "1.234", "−2"], ",", [38.4, 1234.5, 1234, -2]),
        (["1,234", "2,000.5"], ".", [1234, 2000.5]),
        (["1,234", "0.5"], ".", [math.nan, 0.5]),
        (["1,234", "987"], ".", [math.nan, 987]),
        (["1.234", "987"], ",", [math.nan, 987]),
        (["1.234", "0.5"], ",", [1.234, 0.5]),
        (["1.234", "1,234", "987"], "", [math.nan, math.nan, 987]),
        (["1.234", "0.5"], "", [1.234, 0.5]),
        (["３８．５", "－2"], ".", [38.5, -2]),
        (["1 234", "1_000"], ".", [1234, math.nan]),
    ],
)
def test_numbers_are_read_only_where_they_are_unambiguous(texts, mark, expected):
    np.testing.assert_array_equal(read_numbers(texts, mark), expected)


@pytest.mark.parametrize(
    ("name", "separator"),
    [("house_votes_84.csv", ","), ("mushrooms.csv", ","), ("genie_cancer_max_20k.txt", " ")],
)
def test_published_files(samples, name, separator):
    path = samples / "cases" / name
    header, *rows = (line.strip().split(separator) for line in path.read_text().splitlines())
    columns = ([None if cell == "?" else cell for cell in each] for each in zip(*rows, strict=True))
    assert listed(read_cases(path)) == dict(zip(header, columns, strict=True))


def test_a_published_file_without_a_header(samples):
    path = samples / "cases" / "breast_cancer.csv"
    with pytest.raises(AbduceError, match="no header"):
        read_cases(path)
    cases = read_cases(path, header=list("ABCDEFGHIJ"))
    assert cases.count == 286
    assert cases["E"].states == ("no", "yes")


@pytest.mark.parametrize(
    ("rows", "income"),
    [
        ("T\tIncome\n38,2\t1.000\n", math.nan),
        ("T;Income\n38.2;1,000\n", math.nan),
        ("T\tIncome\n38.2\t1.000\n", 1),
        ("T;Income\n38,2;1,000\n", 1),
        ("T\tIncome\n380\t1.000\n", 1),
    ],
)
def test_another_column_can_cast_doubt_on_the_decimal_mark(tmp_path, rows, income):
    (tmp_path / "a.csv").write_text(rows)
    np.testing.assert_array_equal(numbers_of(read_cases(tmp_path / "a.csv")["Income"]), [income])


@pytest.mark.parametrize(
    ("separator", "read_as"), [("\t", math.nan), (";", math.nan), (",", 1.081)]
)
def test_a_point_among_hundreds_may_part_thousands(read, separator, read_as):
    cases = read("Pump,Hours\nok,1.081\nworn,447\n".replace(",", separator))
    np.testing.assert_array_equal(numbers_of(cases["Hours"]), [read_as, 447])


def test_a_header_with_a_gap_is_no_row_of_groups(read):
    assert list(read("A,,C\nx,u,p\ny,u,q\nx,v,q\n")) == ["A", "C"]


def test_a_second_header_in_another_order_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("R,Income\n5,1000\nIncome,R\n1000,5\n")
    with pytest.raises(AbduceError, match=r"a\.csv:3: the header comes again"):
        read_cases(tmp_path / "a.csv")


def test_cases_never_replace_a_network(tmp_path):
    (tmp_path / "a.kb").write_text("variable A")
    with pytest.raises(AbduceError, match="is a knowledge base"):
        write_cases({"A": ["yes"]}, tmp_path / "a.kb")
    assert (tmp_path / "a.kb").read_text() == "variable A"


def test_rows_that_r_named(read):
    cases = read("A,B,C\nAl,x,u,p\nBo,y,v,q\nCy,x,w,r\n")
    assert listed(cases) == {"A": list("xyx"), "B": list("uvw"), "C": list("pqr")}
    assert list(read("Clinic, May\nA,B,C\nx,u,p\ny,v,q\nz,w,r\n")) == list("ABC")


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (["low", "high", "#REF!", "low"], "case 3: X holds the spreadsheet error #REF!"),
        (
            ["1.5", "2.5", "about 3", "4.5", "5", "6", "7", "7", "5"],
            "case 3: X is a column of numbers",
        ),
    ],
)
def test_a_spoilt_cell_is_not_learned_as_a_state(column, words):
    with pytest.raises(AbduceError, match=words):
        learn_structure({"X": column})


def test_full_width_letters_are_the_same_state():
    network = learn_structure({"X": ["low", "low", "ｌｏｗ", "high"]})
    assert network.variables["X"].states == ("high", "low")


FEVERS = "yes,1\nno,0\nyes,1\nno,1\nno,0\nno,0\n"


@pytest.mark.parametrize(
    "rows",
    [
        FEVERS + "Total,3\nMax,1\nMin,0\n",
        FEVERS + "Total,3\nChecked by Ann,\n",
        FEVERS + "Total,50%\n",
        FEVERS + "Total,=SUM(B2:B7)\n",
        FEVERS + "Average,0.5\n",
        FEVERS + "2,3\n",
        FEVERS + "\x1a",
        "Total,3\n" + FEVERS,
    ],
)
def test_a_summary_in_any_dress_is_no_case(read, rows):
    assert listed(read("Flu,Fever\n" + rows)) == listed(read("Flu,Fever\n" + FEVERS))


@pytest.mark.parametrize(
    "rows",
    [
        "partial,1\nnone,0\npartial,2\nnone,1\ntotal,1\n",
        "good,81\npoor,30\ngood,77\npoor,41\naverage,55\n",
        "total,4\nsubtotal,3\ntotal,5\nsubtotal,2\npartial,1\ntotal,6\n",
        "Hip,4\nHip Total,3\nKnee,5\nHip Total,2\nHip,1\nKnee,6\n",
        "a,1\nb,0\nc,0\nd,1\ne,0\nf,0\ng,0\nh,2\n",
    ],
)
def test_a_case_that_only_sounds_like_a_summary_stays(read, rows):
    cases = read("Kind,Days\n" + rows)
    assert (cases.count, cases.notes) == (rows.count("\n"), [])


def test_sums_without_a_label_end_a_file_of_many_chunks(read, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_BYTES", 2**12)
    monkeypatch.setattr(reader, "_BYTES_A_COLUMN", 1)
    cases = read("Flu,Fever\n" + FEVERS * 1000 + ",3000\n")
    assert (cases.count, cases["Fever"].states) == (6000, ("0", "1"))
    assert cases.notes == ["skipped the total row on line 6002"]


def test_neticas_positions_are_states_and_its_sets_are_refused(tmp_path):
    variables = loads("variable Oil: low, mid, high\nvariable Hot").variables
    (path := tmp_path / "a.cas").write_text("Oil  Hot\n#2 #1\nlow   #0\n#3 *\n")
    assert listed(read_cases(path, variables)) == {
        "Oil": ["high", "low", "#3"],
        "Hot": ["no", "yes", None],
    }
    path.write_text("Oil Hot\n{low, mid} yes\n")
    with pytest.raises(AbduceError, match=r"uncertain value \{low, mid\}"):
        read_cases(path, variables)


@pytest.mark.parametrize("piece", [" {a", " /* a"])
def test_netica_marks_that_never_close_are_not_followed_to_the_end_each(read, piece):
    with pytest.raises(AbduceError, match="row has"):
        read("Oil Hot\nlow no\nlow yes\nhigh" + piece * 60_000 + "\n", "Oil", "Hot", name="a.cas")
