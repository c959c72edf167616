"""Self-contained HTML pages. Every value is escaped, and a page may load nothing from elsewhere."""

import jinja2

from atomlink.report.formatting import number

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("atomlink.report.html"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {
    "count": "{:,}".format,
    "figure": number,
    "percent": lambda share: "-" if share is None else f"{share:.1%}",
    "words": lambda key: key.replace("_", " "),
}


def render(template: str, **values: object) -> bytes:
    return _ENVIRONMENT.get_template(template).render(values).encode()
