"""The OAEI's alignment format."""

import re
from collections.abc import Sequence
from urllib.parse import quote
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

from atomlink.errors import InputError
from atomlink.formats.files import ZIP_MAGIC, read_bytes, to_text
from atomlink.formats.mappings.sssom import Mapping, Reference, read_sssom
from atomlink.formats.tabular.headers import Columns
from atomlink.formats.tabular.tables import read_table
from atomlink.formats.xml_text import safe_xml
from atomlink.storage import Location

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_BIO_ML = Columns(("srcentity", "tgtentity"), ("score",))


def read_mappings(file: Location) -> list[Mapping]:
    """The equivalences of a file in this format, in SSSOM, or in Bio-ML's table."""
    data = read_bytes(file)
    if data.startswith(ZIP_MAGIC) or not re.match(r"\s*<", text := to_text(data, file)):
        if (table := read_table(file, _BIO_ML, data)).header:
            rows = (table.by_column(row, table.header) for row in table.rows)
            return [Mapping(Reference("", row["srcentity"]), Reference("", row["tgtentity"])) for row in rows]
        return read_sssom(file, data)[0]
    try:
        root = ElementTree.fromstring(safe_xml(text, file))
    except ElementTree.ParseError as error:
        raise InputError(f"{file} is not valid XML: {error}.") from None
    mappings = []
    for number, cell in enumerate(root.iterfind(".//{*}Cell"), 1):
        ends = [
            end.get(f"{{{_RDF}}}resource", "") for name in "12" for end in cell.findall(f"{{*}}entity{name}")
        ]
        if len(ends) != 2 or not all(ends):
            raise InputError(
                f"{file}, cell {number}: it needs entity1 and entity2, each with an rdf:resource."
            )
        if (relation := cell.findtext("{*}relation", "=").strip()) in ("=", "?"):
            mappings.append(
                Mapping(Reference("", ends[0]), Reference("", ends[1]), is_unsure=relation == "?")
            )
    return mappings


def _attribute(iri: str) -> str:
    """XML cannot hold a control character, even escaped."""
    return quoteattr(re.sub(r"[\0-\x1f\ufffe\uffff]", lambda control: quote(control[0]), iri))


def to_alignment(mappings: Sequence[Mapping]) -> bytes:
    cells = "".join(
        f"""  <map>
    <Cell>
      <entity1 rdf:resource={_attribute(mapping.subject.iri)}/>
      <entity2 rdf:resource={_attribute(mapping.object.iri)}/>
      <measure rdf:datatype="http://www.w3.org/2001/XMLSchema#float">{mapping.confidence:.4f}</measure>
      <relation>=</relation>
    </Cell>
  </map>
"""
        for mapping in mappings
        if mapping.object
    )
    return f"""<?xml version="1.0" encoding="utf-8"?>
<rdf:RDF xmlns="http://knowledgeweb.semanticweb.org/heterogeneity/alignment" xmlns:rdf="{_RDF}">
<Alignment>
  <xml>yes</xml>
  <level>0</level>
  <type>??</type>
{cells}</Alignment>
</rdf:RDF>
""".encode()
