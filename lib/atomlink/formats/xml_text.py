"""XML that is safe to parse: in UTF-8, not too deep, with no outside entities and none that multiply."""

import re
from contextlib import suppress

from atomlink.errors import InputError
from atomlink.formats.limits import MAX_DEPTH, check_expansion
from atomlink.storage import Location

_MAX_ENTITY = 2000
_ENTITY = re.compile(r"""<!ENTITY\s+(?:([^\s%]+)\s+(?:"([^"]*)"|'([^']*)')\s*>)?""")
_REFERENCE = re.compile(r"&([^\s&;]+);")


def safe_xml(text: str, file: Location) -> bytes:
    """Ontologies abbreviate their namespaces by entities, so those cannot simply be refused."""
    lengths: dict[str, int] = {}
    entities = list(_ENTITY.finditer(text))
    later = {entity[1] for entity in entities}
    for entity in entities:
        if not entity[1]:
            raise InputError(f"{file} declares an entity that lies outside it, and those are never fetched.")
        value = entity[2] or entity[3] or ""
        length = len(value) + sum(
            lengths.get(name, _MAX_ENTITY if name in later or name.startswith("#") else 0)
            for name in _REFERENCE.findall(value)
        )
        if length > _MAX_ENTITY:
            raise InputError(f"{file}: the entity {entity[1]} expands to over {_MAX_ENTITY:,} characters.")
        lengths[entity[1]] = max(length, lengths.get(entity[1], 0))
    check_expansion(
        len(text), sum(length * text.count(f"&{name};") for name, length in lengths.items()), file
    )
    data = re.sub(r"^\s*<\?xml[^>\n]*\?>", "", text).encode()
    _check_depth(data, file)
    return data


class _Nothing:
    """A parser's target that keeps nothing."""

    def close(self) -> None:
        pass


def _check_depth(data: bytes, file: Location) -> None:
    """The time to read RDF grows with the square of the depth. Other faults are for its reader to name."""
    from lxml import etree

    parser = etree.XMLParser(target=_Nothing(), resolve_entities=False, no_network=True, recover=True)
    with suppress(etree.XMLSyntaxError):
        etree.fromstring(data, parser)
    for error in parser.error_log:
        if "Excessive depth" in error.message:
            raise InputError(
                f"{file}, line {error.line}: nested deeper than the limit of {MAX_DEPTH} elements."
            )
