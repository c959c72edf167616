"""IRIs and their short forms."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from atomlink.formats.sources import known_source

_UNDECLARED = "https://example.org/"  # Reserved for examples, so it can never be another's namespace.
_PREFIX = r"[A-Za-z][\w.-]*"
_OBO_STYLE = re.compile(r"([A-Za-z][A-Za-z0-9]*)_([A-Za-z]*\d\w*)")


class Prefixes:
    """Gives each namespace a prefix of its own, and declares one for every identifier that it meets."""

    def __init__(self, declared: Mapping[str, str] | None = None) -> None:
        self.namespaces = dict(declared or {})
        self._prefix_of = {namespace: prefix for prefix, namespace in self.namespaces.items()}

    def curie(self, iri: str, suggested: str = "") -> str:
        """`suggested` is the CURIE by which the IRI's own file knows it."""
        prefix, _, local = suggested.partition(":")
        if not (re.fullmatch(_PREFIX, prefix, re.ASCII) and local and iri.endswith(local)):
            prefix, local = self._split(iri)
        namespace = iri.removesuffix(local)
        if namespace not in self._prefix_of:
            taken = (
                f"{prefix}{number if number > 1 else ''}" for number in range(1, len(self.namespaces) + 2)
            )
            self._prefix_of[namespace] = next(name for name in taken if name not in self.namespaces)
            self.namespaces[self._prefix_of[namespace]] = namespace
        return f"{self._prefix_of[namespace]}:{local}"

    def curies(self, iris: Sequence[str]) -> dict[str, str]:
        """For one file's classes, whatever their order. A namespace is read as most of its names suggest."""
        style = {
            iri: (namespace, bool(_OBO_STYLE.fullmatch(local)))
            for iri in iris
            for namespace, local in [_halves(iri)]
        }
        votes = Counter(style.values())
        return {iri: self.curie(iri) for iri in sorted(iris, key=lambda iri: (-votes[style[iri]], iri))}

    def _split(self, iri: str) -> tuple[str, str]:
        namespace, local = _halves(iri)
        if (obo_style := _OBO_STYLE.fullmatch(local)) and namespace not in self._prefix_of:
            return obo_style[1], obo_style[2]
        for declared_namespace, declared in self._prefix_of.items():
            if declared_namespace.startswith(namespace) and iri.startswith(declared_namespace):
                return declared, iri.removeprefix(declared_namespace)
        words = re.findall(r"[A-Za-z][A-Za-z0-9]*", re.sub(r"\.(owl|rdf|ttl|obo)\b", "", namespace))
        return words[-1] if words else "local", local


def _halves(iri: str) -> tuple[str, str]:
    cut = max(iri.rfind(mark, 0, -1) for mark in "#/:") + 1
    return iri[:cut], iri[cut:]


def table_identity(source: str, code: str) -> tuple[str, str]:
    """A CURIE and an IRI for a code whose file declares no namespace."""
    if re.fullmatch(r"https?://\S+[^#/]", code):
        return Prefixes().curie(code), code
    if own := re.fullmatch(rf"({_PREFIX}):(\S+)", code, re.ASCII):
        source, code = own.groups()
    prefix = re.sub(r"^(?=[^A-Za-z])", "s", re.sub(r"[^\w.-]+", "_", source, flags=re.ASCII))
    local = quote(code, safe="")
    return f"{prefix}:{local}", (known_source(source).namespace or undeclared_namespace(prefix)) + local


def undeclared_namespace(source: str) -> str:
    return f"{_UNDECLARED}{quote(source, safe='')}/"


def is_declared(iri: str) -> bool:
    return not iri.startswith(_UNDECLARED)


def concept_identity(cui: str) -> tuple[str, str]:
    if re.fullmatch(r"CL?\d{6,}", cui):
        return f"UMLS:{cui}", f"https://uts.nlm.nih.gov/uts/umls/concept/{cui}"
    return table_identity("CUI", cui)
