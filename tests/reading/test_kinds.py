"""Workbooks and web pages, and files that are something else than their reader takes them for."""

import bz2
import gzip
import io
import zipfile

import polars as pl
import pytest
from support import documents_of, write

import vocabframe as vf

PAGE = (
    "<!doctype html><title>No</title><style>p{}</style><script>no()</script>"
    "<p>Fish &amp; <b>ch</b>ips<p hidden>no<div style='display: none'>no</div><p>owl<img alt=no>"
)


def zipped(*names):
    with zipfile.ZipFile(sink := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "x")
    return sink.getvalue()


def workbook(path, **sheets):
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return path


@pytest.mark.parametrize(
    "name", ["a.HTML", "b.xml", "c.srt", "d.vtt", "e.conllu", "f.rtf", "wiki1.xml-p1p9.bz2", "page"]
)
def test_markup_stops_the_run(tmp_path, name):
    write(tmp_path, {name: bz2.compress(PAGE.encode()) if "bz2" in name else PAGE})
    with pytest.raises(vf.CorpusError, match=f'{name} holds markup.*"text".*"html"'):
        documents_of(tmp_path, on_error="skip")
    assert documents_of(tmp_path, format="text") == [PAGE]


@pytest.mark.peer
def test_a_page_gives_its_visible_text(read, tmp_path, any_block):
    files = {"a.html": PAGE, "b.htm.gz": gzip.compress("<p>é".encode("utf-16")), "c.html": b"\xe9"}
    texts, manifest = read(
        write(tmp_path, files | {"d.css": "p{}"}), format="html", on_error="skip"
    )
    assert texts == ["Fish & chips\n\nowl", "é"]
    assert manifest["status"].to_list() == ["ok", "ok", "skipped", "ignored"]


KINDS = {
    "a.pdf": (b"%PDF-1.4\n1 0 obj\n", "a PDF"),
    "a.docx": (zipped("[Content_Types].xml", "word/document.xml"), "a Word document"),
    "a.doc": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(9), "a Word or Excel file"),
    "a.db": (b"SQLite format 3\0", "a database"),
    "a.png": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "a picture"),
}


@pytest.mark.parametrize("encoding", [None, "cp1252", "utf-16-le"])
@pytest.mark.parametrize("name", KINDS)
def test_an_error_says_what_a_file_is(tmp_path, name, encoding):
    write(tmp_path, {name: KINDS[name][0], "b.txt": "\ufeffb"})
    with pytest.raises(vf.CorpusError, match=f"{name}: this is {KINDS[name][1]}") as raised:
        documents_of(tmp_path / name, encoding=encoding)
    assert "encoding" not in raised.value.options and ".zip" not in str(raised.value)
    assert documents_of(tmp_path, encoding=encoding) == ["b"]


def test_parquet_without_a_suffix_is_not_passed_over(tmp_path):
    pl.DataFrame({"text": ["a"]}).write_parquet(tmp_path / "000000_0")
    with pytest.raises(vf.CorpusError, match=r'000000_0: .*format="parquet"'):
        documents_of(write(tmp_path, {"_SUCCESS": ""}))
    assert documents_of(tmp_path, format="parquet") == ["a"]


@pytest.mark.parametrize("named", [None, "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_utf_16_without_a_mark_must_be_named(tmp_path, any_block, name, named):
    write(tmp_path, {name: "text\nморе".encode("utf-16-be")})
    with pytest.raises(vf.CorpusError, match=f"{name}: .*encoding="):
        documents_of(tmp_path, encoding=named)
    assert documents_of(tmp_path, encoding="utf-16-be")[0].endswith("море")


def test_text_may_hold_nul_if_its_encoding_is_named(tmp_path):
    assert documents_of(write(tmp_path, {"a.txt": "a\0b"}), encoding="utf-8") == ["a\0b"]
    stray = "\0" + "word " * 200
    assert documents_of(write(tmp_path, {"a.txt": stray})) == [stray]


@pytest.mark.peer
def test_a_workbook(read, tmp_path):
    rows = [["Our reviews"], [], ["n", "Text"], [2, "a\nb"], [], [1, None], [3, "NA"], [1, 7]]
    path = workbook(tmp_path / "a.xlsx", reviews=rows, empty=[])
    texts, manifest = read(write(tmp_path, {"~$a.xlsx": "a lock"}), count_field="n")
    assert texts == ["a\nb", "NA", "7"]
    row = manifest.select("documents", "null_rows", "reason").row(0)
    assert row == (6, 1, "the header is on line 3; what stands above is a title")
    assert documents_of(path, header="3-4") == ["NA", "7"]
    assert documents_of(path, header="none", text_field="2") == ["Text", "a\nb", "NA", "7"]


@pytest.mark.peer
def test_one_of_several_sheets_must_be_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", One=[["text"], ["a"]], Two=[["text"], ["b"]])
    for sheet in (None, "Three"):
        with pytest.raises(vf.CorpusError, match="sheet= with one of: One, Two"):
            documents_of(path, sheet=sheet)
    assert documents_of(path, sheet="two") == ["b"]
    assert vf.count(path, sheet="One").corpus_id != vf.count(path, sheet="Two").corpus_id
    with pytest.raises(vf.CorpusError, match='format="excel"'):
        documents_of(path.rename(tmp_path / "a.csv"))
    with pytest.raises(vf.CorpusError, match="damaged, locked or no workbook"):
        documents_of(write(tmp_path, {"b.xlsx": "text\na"}) / "b.xlsx")
