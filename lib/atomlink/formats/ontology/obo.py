"""OBO's flat files. Strict parsers refuse real ontologies over tags that do not concern us."""

import re

from atomlink.errors import InputError
from atomlink.formats.files import to_lines
from atomlink.formats.ontology.source_concepts import SYNONYM_PROPERTIES, RawClass, is_part_of, local_name
from atomlink.formats.sources import OBO
from atomlink.storage import Location

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"\s*(\w*)')
# Up to a comment or a trailing modifier. Other braces belong to the name, as in chemistry.
_PLAIN = re.compile(r"(?:(?!\s\{[^\s{}=]+=)(?:[^\\!]|\\.))*")
_FOREIGN = re.compile(r'[{,]\s*(?:\w+:)?lang(?:uage)?\s*=\s*"?+(?!en\b)\w')
_ESCAPES = {"n": " ", "t": " ", "W": " "}
_SCOPES = ("EXACT", "RELATED", "BROAD", "NARROW")
_OLD_SYNONYM_TAGS = {f"{scope.lower()}_synonym": scope for scope in _SCOPES}


def read_obo(text: str, file: Location) -> tuple[list[RawClass], list[str], dict[str, str]]:
    """The terms, the imports, and the declared prefixes."""
    classes: dict[str, RawClass] = {}
    imports, prefixes = [], {}
    term, stanza = None, ""
    for number, line in enumerate(map(str.strip, to_lines(text, file)), 1):
        tag, _, value = line.partition(":")
        value = value.strip()
        if line.startswith("["):
            term, stanza = None, line.partition("]")[0]
        elif not stanza and tag == "import":
            imports.append(_plain(value))
        elif not stanza and tag == "idspace" and len(value.split()) > 1:
            prefixes[value.split()[0]] = value.split()[1]
        elif stanza != "[Term" or not line or line.startswith("!"):
            continue
        elif tag == "id":
            iri = _iri(_plain(value), prefixes)
            term = classes.setdefault(iri, RawClass(iri))
        elif term is None:
            raise InputError(f"{file}, line {number}: a term must start with its id.")
        elif not _add(term, tag, value, prefixes):
            raise InputError(f"{file}, line {number}: the synonym's text must stand in quotes.")
    return list(classes.values()), imports, prefixes


def _add(term: RawClass, tag: str, value: str, prefixes: dict[str, str]) -> bool:
    if tag == "name":
        term.labels.append(_plain(value))
    elif tag == "is_obsolete":
        term.is_obsolete = _plain(value) == "true"
    elif (tag == "is_a" and value) or (tag == "intersection_of" and len(_plain(value).split()) == 1):
        term.parents.append(_iri(value.split()[0], prefixes))
    elif tag == "relationship" and len(words := value.split()) > 1 and is_part_of(words[0]):
        term.parents.append(_iri(words[1], prefixes))
    elif tag == "synonym" or tag in _OLD_SYNONYM_TAGS:
        if not (quoted := _QUOTED.match(value)):
            return False
        scope = quoted[2] if quoted[2] in _SCOPES else _OLD_SYNONYM_TAGS.get(tag, "RELATED")
        term.synonyms.append(
            ("FOREIGN" if _FOREIGN.search(value, quoted.end(1)) else scope, _unescape(quoted[1]))
        )
    elif tag == "property_value":
        name, _, rest = value.partition(" ")
        if (known := SYNONYM_PROPERTIES.get(local_name(name))) and (quoted := _QUOTED.match(rest.strip())):
            term.synonyms.append((known, _unescape(quoted[1])))
    return True


def _plain(value: str) -> str:
    plain = _PLAIN.match(value)
    assert plain
    return _unescape(plain[0].strip())


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text)


def _iri(identifier: str, prefixes: dict[str, str]) -> str:
    prefix, colon, local = identifier.partition(":")
    if local.startswith("//"):
        return identifier
    return prefixes.setdefault(prefix, f"{OBO}{prefix}_") + local if colon else OBO + identifier
