import gzip

import pytest

from abduce import read_cases, storage
from abduce.support.errors import AbduceError
from tests.formats.common import WITH_NAMES, assert_same_numbers, renamed, small
from tests.formats.test_dialects import BIF, DNE, NET, XDSL, XMLBIF


@pytest.mark.parametrize("ending", [*WITH_NAMES, "BIF", "net.gz", "xdsl.GZ", "xml", "dnet"])
def test_the_ending_names_the_format(tmp_path, ending):
    path = tmp_path / f"my.network.{ending}"
    assert storage.save(small(), path) == []
    assert_same_numbers(storage.load(path), small())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "ending, text", {"bif": BIF, "xml": XMLBIF, "net": NET, "xdsl": XDSL, "dne": DNE}.items()
)
def test_the_encoding_makes_no_difference(tmp_path, encoding, ending, text):
    path = tmp_path / f"file.{ending}"
    path.write_bytes(text.replace("c1", "cœur_é").replace("\n", "\r\n").encode(encoding))
    assert_same_numbers(storage.load(path), renamed(small(), {}, {"C": {"c1": "cœur_é"}}))


def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path):
    path = tmp_path / "file.xdsl"
    path.write_bytes(XDSL.replace("ISO-8859-1", "GB2312").replace("c1", "发动机").encode("gb2312"))
    assert storage.load(path).variables["C"].states == ("c0", "发动机")


@pytest.mark.parametrize(
    "name, said", [("a.neta", "save it as .dne"), ("a.docx", "should end in"), ("b.bif", "a.bif?")]
)
def test_a_wrong_name_gets_a_remedy(tmp_path, name, said):
    for each in ("a.neta", "a.docx", "a.bif"):
        (tmp_path / each).write_text(BIF)
    with pytest.raises(AbduceError) as caught:
        storage.load(tmp_path / name)
    assert said in caught.value.help


def test_only_a_bare_name_means_a_bundled_knowledge_base(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "NoStart" in storage.load("car").variables
    with pytest.raises(AbduceError, match="no such file\nhelp: did you mean the bundled car"):
        storage.load("car.kb")


@pytest.mark.parametrize("ending", WITH_NAMES)
def test_the_ending_that_notepad_adds_is_passed_over(tmp_path, ending):
    (path := tmp_path / f"a.{ending}.txt").write_text(storage.dumps(small(), ending)[0])
    assert_same_numbers(storage.load(path), small())


@pytest.mark.parametrize(
    "read, name", [(storage.load, "a.kb"), (storage.load, "a.xdsl"), (read_cases, "a.csv")]
)
@pytest.mark.parametrize(
    "data, said",
    [
        (b"{\\rtf1\\ansi\n\\f0 variable A}", "rich text"),
        (b"\n<!DOCTYPE html>\n<html></html>", "a web page"),
        (gzip.compress(b"variable A", mtime=0), "packed"),
        (b"PK\x03\x04", "an archive"),
    ],
)
def test_what_was_saved_in_place_of_text_is_named(tmp_path, read, name, data, said):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(AbduceError, match=said):
        read(tmp_path / name)


def test_a_bif_property_may_be_in_curly_quotes():
    text = BIF.replace("a1 }; }", "a1 }; property label = “The A”; }")
    assert storage.loads(text, "bif").variables["A"].label == "The A"
