"""The commands for a user's own terms."""

from typing import Annotated, Any

import typer

from atomlink.cli.options import IN_LAKE, READS_TABLE, Result, api, argument, command, option
from atomlink.report.terminal.lookups import describe_lookup

Terms = Annotated[str, argument("TERMS", "A table with a column of terms: CSV, TSV, xlsx or Parquet.")]
To = Annotated[list[str] | None, option("SOURCE", "Answer with this source's codes; may be repeated.")]
Examples = Annotated[list[str] | None, option("FILE", "Trusted mappings to learn from; may be repeated.")]
Vocabulary = Annotated[
    list[str] | None,
    option("FILE", "Answer from this ontology, table or download, with no lake; may be repeated."),
]
Model = Annotated[
    str | None, option("MODEL_DIR", "Use this model's encoder, whatever it learned from.", "--model")
]
Under = Annotated[list[str] | None, option("CODE", "Only this code and those below it; may be repeated.")]
Domain = Annotated[list[str] | None, option("NAME", "Only this OMOP domain; may be repeated.")]
Class = Annotated[
    list[str] | None, option("NAME", "Only this OMOP concept class; may be repeated.", "--class")
]
Standard = Annotated[bool, typer.Option("--standard", help="Only OMOP's standard concepts.")]


def _catalog(
    vocabulary: Vocabulary, model: Model, to: To, under: Under, domain: Domain, kind: Class, standard: bool
) -> Result:
    listed = {"vocabulary": vocabulary, "to": to, "under": under, "domain": domain, "concept_class": kind}
    return {name: own or () for name, own in listed.items()} | {"model_dir": model, "standard": standard}


@command(*READS_TABLE, "workers", *IN_LAKE)
def link(
    terms: Terms,
    out: Annotated[str, option("FILE", "The same table with the answers: .csv, .tsv, .xlsx or .parquet.")],
    vocabulary: Vocabulary = None,
    model: Model = None,
    to: To = None,
    under: Under = None,
    domain: Domain = None,
    concept_class: Class = None,
    standard: Standard = False,
    examples: Examples = None,
    reviewed: Annotated[
        list[str] | None, option("FILE", "An edited output, or other verdicts; may be repeated.")
    ] = None,
    previous: Annotated[str | None, option("MAP", "An earlier output, whose verdicts carry over.")] = None,
    reference: Annotated[str | None, option("FILE", "Known answers, only to measure against.")] = None,
    top: Annotated[int, option("K", "Give the next candidates too, in further columns.")] = 1,
    precision: Annotated[float, option("SHARE", "The least confidence of an accepted row.")] = 0.98,
    best_guess: Annotated[
        bool, typer.Option("--best-guess", help="Give a concept even where the status is no_match.")
    ] = False,
    page: Annotated[str | None, option("FILE", "Also write an HTML page to review the rows in.")] = None,
    sssom: Annotated[str | None, option("FILE", "Also write the decided rows as SSSOM.")] = None,
    omop: Annotated[str | None, option("FILE", "Also write OMOP's source_to_concept_map.")] = None,
    usagi: Annotated[str | None, option("FILE", "Also write Usagi's mapping file.")] = None,
    conceptmap: Annotated[str | None, option("FILE", "Also write a FHIR ConceptMap.")] = None,
    athena: Annotated[str | None, option("PATH", "An Athena download, for OMOP's concept ids.")] = None,
    **shared: Any,
) -> Result:
    """Find the concept and the code of each term in a table."""
    read: Result = {"examples": examples, "reviewed": reviewed, "previous": previous, "reference": reference}
    written: Result = {"page": page, "sssom": sssom, "omop": omop, "usagi": usagi, "conceptmap": conceptmap}
    options: Result = {"precision": precision, "best_guess": best_guess, "top": top}
    options |= _catalog(vocabulary, model, to, under, domain, concept_class, standard)
    return api.link(terms, out=out, athena=athena, **read, **written, **options, **shared)


@command(*IN_LAKE, describe=describe_lookup)
def lookup(
    terms: Annotated[list[str], argument("TERM...", "Put quotes around a term of several words.")],
    vocabulary: Vocabulary = None,
    model: Model = None,
    to: To = None,
    under: Under = None,
    domain: Domain = None,
    concept_class: Class = None,
    standard: Standard = False,
    top: Annotated[int, option("K", "How many concepts to show for each term.")] = 5,
    examples: Examples = None,
    **shared: Any,
) -> Result:
    """Show the likeliest concepts of a term, with their codes, names and parents."""
    catalog = _catalog(vocabulary, model, to, under, domain, concept_class, standard)
    return api.lookup(*terms, top=top, examples=examples, **catalog, **shared)


@command(*READS_TABLE, "workers", *IN_LAKE)
def embed(
    terms: Terms,
    out: Annotated[str, option("FILE", "Parquet of term and vector.")],
    model: Model = None,
    **shared: Any,
) -> Result:
    """Write each term's vector, from the release's encoder."""
    return api.embed(terms, out=out, model_dir=model, **shared)
