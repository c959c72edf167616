"""Columns added to a user's workbook. Only that sheet's cells change, and all else is copied as it is.

A library that loads and saves the whole workbook would drop what it does not know, such as charts,
sensitivity labels and the values of formulas.
"""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
from lxml import etree
from openpyxl.utils.cell import column_index_from_string, get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from atomlink.formats.tabular.writers import cell_text

_TEXT_FORMAT = "49"
_KEEPS_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}


class _Package:
    """A workbook's parts. Those that were opened are written again."""

    def __init__(self, workbook: bytes) -> None:
        self._archive, self._opened = zipfile.ZipFile(io.BytesIO(workbook)), dict[str, Any]()
        self._removed = set[str]()

    def part(self, name: str) -> Any:
        if name not in self._opened:
            parser = etree.XMLParser(resolve_entities=False, no_network=True)
            self._opened[name] = etree.fromstring(self._archive.read(name), parser)
        return self._opened[name]

    def related(self, name: str, kind: str) -> Iterator[tuple[Any, str]]:
        """A part's relationships of one kind, each with the part that it leads to."""
        folder, file = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        for own in self.part(listing) if listing in self._archive.namelist() else ():
            if own.get("Type", "").endswith(f"/{kind}"):
                yield own, posixpath.normpath(posixpath.join("/", folder, own.get("Target"))).lstrip("/")

    def remove(self, relationship: Any, name: str) -> None:
        types = [own for own in self.part("[Content_Types].xml") if own.get("PartName") == f"/{name}"]
        for mention in (relationship, *types):
            mention.getparent().remove(mention)
        self._removed.add(name)

    def save(self, stream: BinaryIO) -> None:
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as copy:
            for name in self._archive.namelist():
                if name in self._opened:
                    xml = etree.tostring(
                        self._opened[name], encoding="UTF-8", xml_declaration=True, standalone=True
                    )
                    copy.writestr(name, xml)
                elif name not in self._removed:
                    copy.writestr(name, self._archive.read(name))


def add_columns(
    workbook: bytes, title: str, header_line: int, header: list[str], added: pa.Table, stream: BinaryIO
) -> None:
    """Those that the `header` has already are replaced."""
    package, new = _Package(workbook), [name for name in added.column_names if name not in header]
    _, book = next(package.related("", "officeDocument"))
    listed = next(
        own for own in package.part(book).iterfind("{*}sheets/{*}sheet") if own.get("name") == title
    )
    link = next(value for key, value in listed.items() if key.endswith("}id"))
    name = next(part for own, part in package.related(book, "worksheet") if own.get("Id") == link)
    sheet, columns = package.part(name), [(header + new).index(own) + 1 for own in added.column_names]
    style = next((_text_style(package.part(part)) for _, part in package.related(book, "styles")), "0")

    formulas = len(sheet.findall(".//{*}f"))
    lines = [added.column_names, *zip(*added.to_pydict().values(), strict=True)]
    for row, values in zip(_rows(sheet, header_line, len(lines)), lines, strict=True):
        _fill(row, dict(zip(columns, values, strict=True)), style)
    if len(sheet.findall(".//{*}f")) < formulas:  # A spreadsheet lists the remaining ones anew.
        for relationship, part in list(package.related(book, "calcChain")):
            package.remove(relationship, part)
    _make_room(
        sheet,
        CellRange(
            min_col=min(columns), min_row=header_line, max_col=max(columns), max_row=header_line + len(added)
        ),
    )
    for ranged in (sheet, *(package.part(part) for _, part in package.related(name, "table"))):
        _widen_sortable_ranges(ranged, header_line, len(header), new)
    package.save(stream)


def _child(parent: Any, name: str, attributes: dict[str, str] | None = None) -> Any:
    return etree.SubElement(parent, parent.tag[: parent.tag.index("}") + 1] + name, attributes)


def _text_style(styles: Any) -> str:
    """In a cell of this style, a code that a reviewer types stays as it was typed."""
    if (formats := styles.find("{*}cellXfs")) is None:
        return "0"
    plain = dict.fromkeys(("fontId", "fillId", "borderId"), "0")
    _child(formats, "xf", {"numFmtId": _TEXT_FORMAT, **plain, "applyNumberFormat": "1"})
    formats.set("count", str(len(formats)))
    return str(len(formats) - 1)


def _rows(sheet: Any, first: int, count: int) -> list[Any]:
    """A sheet does not store its empty rows, and need not number the others."""
    data, rows, line = sheet.find("{*}sheetData"), {}, 0
    for row in data.iterfind("{*}row"):
        row.set("r", str(line := int(row.get("r", line + 1))))
        rows[line] = row
    if missing := set(range(first, first + count)) - rows.keys():
        rows |= {line: _child(data, "row", {"r": str(line)}) for line in missing}
        data[:] = [rows[line] for line in sorted(rows)]
    return [rows[line] for line in range(first, first + count)]


def _fill(row: Any, values: dict[int, object], style: str) -> None:
    cells, column, line = {}, 0, row.get("r")
    for cell in row.findall("{*}c"):
        column = column_index_from_string(cell.get("r").rstrip("0123456789")) if cell.get("r") else column + 1
        cell.set("r", f"{get_column_letter(column)}{line}")
        cells[column] = cell
    others = [own for own in row if not str(own.tag).endswith("}c")]
    for column, value in values.items():
        own_style = cells[column].get("s") if column in cells else None
        cell = cells[column] = _child(row, "c", {"r": f"{get_column_letter(column)}{line}"})
        cell.set("s", own_style or ("0" if isinstance(value, float) else style))
        if isinstance(value, float):
            _child(cell, "v").text = repr(value)
        elif value:
            cell.set("t", "inlineStr")
            _child(_child(cell, "is"), "t", _KEEPS_SPACES).text = cell_text(value)
    row.attrib.pop("spans", None)
    row[:] = [*(cells[column] for column in sorted(cells)), *others]


def _make_room(sheet: Any, filled: CellRange) -> None:
    for size in sheet.iterfind("{*}dimension"):
        size.set("ref", CellRange(size.get("ref")).union(filled).coord)
    for merged in sheet.findall("{*}mergeCells"):
        merged[:] = [own for own in merged if CellRange(own.get("ref")).isdisjoint(filled)]
        merged.set("count", str(len(merged)))
        if not len(merged):
            sheet.remove(merged)


def _widen_sortable_ranges(part: Any, header_line: int, width: int, new: list[str]) -> None:
    """Sorting a table or a filter that ends before the new columns would part them from their rows."""
    for ranged in (part, *part.iterfind("{*}autoFilter")):
        if ranged.get("ref") and ((span := CellRange(ranged.get("ref"))).min_row, span.max_col) == (
            header_line,
            width,
        ):
            span.expand(right=len(new))
            ranged.set("ref", span.coord)
            for columns in ranged.iterfind("{*}tableColumns"):
                last = max(int(column.get("id")) for column in columns)
                for number, name in enumerate(new, last + 1):
                    _child(columns, "tableColumn", {"id": str(number), "name": name})
                columns.set("count", str(len(columns)))
