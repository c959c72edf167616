"""What is known of the common vocabularies, under their names in the UMLS, in OMOP and in their own files."""

from typing import NamedTuple

OBO = "http://purl.obolibrary.org/obo/"
_BIOPORTAL = "http://purl.bioontology.org/ontology/"


class KnownSource(NamedTuple):
    names: tuple[str, ...]  # OMOP's first
    namespace: str = ""  # what stands before a code in its IRI
    restriction_level: int = 0  # as the UMLS has it


_SOURCES = [
    KnownSource(("SNOMED", "SNOMEDCT", "SNOMEDCT_US"), "http://snomed.info/id/", 9),
    KnownSource(("SNOMED Veterinary", "SNOMEDCT_VET"), "http://snomed.info/id/", 9),
    KnownSource(("LOINC", "LNC"), "https://loinc.org/"),
    KnownSource(("RxNorm",), f"{_BIOPORTAL}RXNORM/"),
    KnownSource(("MeSH", "MSH"), "http://id.nlm.nih.gov/mesh/"),
    KnownSource(("NCIt", "NCI"), f"{OBO}NCIT_"),
    KnownSource(("CPT4", "CPT"), f"{_BIOPORTAL}CPT/", 3),
    KnownSource(("MedDRA", "MDR"), f"{_BIOPORTAL}MEDDRA/", 3),
    KnownSource(("ICD10",), f"{_BIOPORTAL}ICD10/", 3),
    KnownSource(("ICD10CM",), f"{_BIOPORTAL}ICD10CM/", 4),
    KnownSource(("ICD10PCS",), f"{_BIOPORTAL}ICD10PCS/"),
    KnownSource(("ICD9CM",), f"{_BIOPORTAL}ICD9CM/"),
    KnownSource(("ATC",), f"{_BIOPORTAL}ATC/"),
    KnownSource(("CDT",), "", 3),
    KnownSource(("Read", "RCD"), "", 3),
    KnownSource(("GPI", "MDDB"), "", 3),
    KnownSource(("GCN_SEQNO", "NDDF"), "", 3),
    KnownSource(("Multum", "MMSL"), "", 1),
    KnownSource(("OMIM",), "https://omim.org/entry/"),
    KnownSource(("Orphanet",), "http://www.orpha.net/ORDO/Orphanet_"),
    KnownSource(("EFO",), "http://www.ebi.ac.uk/efo/EFO_"),
    KnownSource(("HPO", "HP"), f"{OBO}HP_"),
    KnownSource(("NCBITaxon", "NCBI"), f"{OBO}NCBITaxon_"),
    *(KnownSource((name,), f"{OBO}{name}_") for name in ("CHEBI", "CL", "DOID", "GO", "MONDO", "UBERON")),
]
_BY_NAME = {name.casefold(): source for source in _SOURCES for name in source.names}


def known_source(name: str) -> KnownSource:
    return _BY_NAME.get(name.casefold()) or KnownSource((name,))
