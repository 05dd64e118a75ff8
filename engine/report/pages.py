"""Fills an HTML template. Everything from a document or a model is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from pagemill.engine.formats.markdown import block_markdown


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("pagemill.engine.report"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters.update(
        markdown=block_markdown,
        count="{:,}".format,
        percent="{:.1%}".format,
        score=lambda value: "–" if value is None else f"{value:.3f}",
    )
    return environment.get_template(template).render(values)
