"""A sheet of terms comes back as its owner saved it, and a file that asks too much is refused."""

import io
import re
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from atomlink.errors import InputError
from atomlink.formats.tabular.term_sheets import read_term_sheet
from atomlink.storage import Location

SHEET = "xl/worksheets/sheet1.xml"
DROP_DOWN = (
    '<extLst><ext uri="{CCE6A557-97BC-4b89-ADB6-D9C93CAAB3DF}" '
    'xmlns:x14="http://schemas.microsoft.com/office/spreadsheetml/2009/9/main">'
    '<x14:dataValidations count="0"/>'
    "</ext></extLst>"
)


def read(folder, content):
    (folder / "in").write_bytes(content)
    return read_term_sheet(Location.of(folder / "in"))


def written(folder, content, name, answer="a"):
    sheet, stream = read(folder, content), io.BytesIO()
    sheet.write_with(pa.table({"link_name": [answer] * len(sheet.table)}), stream, Location.of(folder / name))
    return stream.getvalue()


def workbook(*rows, edit=str, **parts):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as original, zipfile.ZipFile(stream := io.BytesIO(), "w") as copy:
        for name, text in (
            {name: original.read(name).decode() for name in original.namelist()} | parts
        ).items():
            copy.writestr(name, edit(text) if name == SHEET else text)
    return stream.getvalue()


def parquet(column):
    pq.write_table(pa.table({"term": column}), stream := io.BytesIO(), compression="zstd", store_schema=False)
    return stream.getvalue()


def test_a_csv_keeps_its_separator_its_code_page_and_its_cells(tmp_path):
    content = "term;result;phone\nMénière;-ve;+49 30\n=1+1;-2+3;@x\n".encode("cp1252")
    expected = "term;result;phone;link_name\nMénière;-ve;+49 30;{0}\n'=1+1;'-2+3;'@x;{0}\n"
    assert written(tmp_path, content, "out.csv", "-x") == expected.format("'-x").encode("cp1252")
    assert written(tmp_path, content, "out.csv", "β") == expected.format("β").encode("utf-8-sig")


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ('term,note\na,"' + "long, long\n" * 30_000 + '"\nb,x\n', "ab"),
        ('term,note\na,x\nb,"\nc,y\nd,"\n', "abcd"),
        ('term,note,n\na,",1\nb,",2\n', "ab"),
        ('term,note\na,"first\nsecond, third"\nb,x\n', "ab"),
    ],
)
def test_quote_marks_give_the_right_rows(tmp_path, text, terms):
    assert read(tmp_path, text.encode()).terms.to_pylist() == list(terms)


def test_a_workbook_changes_only_by_its_new_cells(tmp_path):
    def edit(xml):
        xml = re.sub(r'<c r="A2">.*?</c>', '<c r="A2" t="str"><f>LOWER("GOUT")</f><v>gout</v></c>', xml)
        return xml.replace("</worksheet>", f"{DROP_DOWN}</worksheet>")

    given = workbook(["term"], ["=1", "=2+2"], edit=edit, **{"docMetadata/LabelInfo.xml": "<label/>"})
    before, after = (
        zipfile.ZipFile(io.BytesIO(own)) for own in (given, written(tmp_path, given, "out.xlsx"))
    )
    assert DROP_DOWN[DROP_DOWN.index("<x14:") :] in after.read(SHEET).decode()
    assert after.read("docMetadata/LabelInfo.xml") == b"<label/>"
    assert before.namelist() == after.namelist()
    for by_value, row in ((True, ("gout", None, "a")), (False, ('=LOWER("GOUT")', "=2+2", "a"))):
        assert list(openpyxl.load_workbook(after.fp, data_only=by_value).active.values)[1] == row


def test_a_term_that_was_never_calculated_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2: the formula =B2 has no stored value"):
        read(tmp_path, workbook(["term"], ["=B2", "gout"]))


def test_a_far_cell_costs_nothing_if_empty_and_is_refused_if_not(tmp_path):
    def with_far(cell):
        far = f'<row r="1048576">{cell}</row></sheetData>'
        return workbook(["term"], ["gout"], edit=lambda xml: xml.replace("</sheetData>", far))

    assert read(tmp_path, with_far('<c r="Z1048576" s="0"/>')).table.shape == (1, 1)
    with pytest.raises(InputError, match="Delete any stray cell"):
        read(tmp_path, with_far('<c r="Z1048576"><v>1</v></c>'))


def test_parquet_cells_are_text_that_can_be_read_again(tmp_path):
    again = read(tmp_path, written(tmp_path, parquet([b"asthma", b"a\0b"]), "out.csv"))
    assert again.terms.to_pylist() == ["asthma", "a\ufffdb"]


@pytest.mark.parametrize(("rows", "letters"), [(5_000_000, 1), (20_000, 100_000)])
def test_a_small_parquet_file_that_unpacks_hugely_is_refused(tmp_path, rows, letters):
    column = pa.DictionaryArray.from_arrays(pa.repeat(0, rows), ["x" * letters])
    with pytest.raises(InputError, match=r"the limit|expands to more"):
        read(tmp_path, parquet(column))
