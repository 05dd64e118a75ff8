"""Fills an HTML template. Everything from a document or a model is escaped."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

from pagemill.engine.images import Pixels, encode_jpeg, shrink


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("pagemill.engine.report"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.filters.update(
        count="{:,}".format,
        percent="{:.1%}".format,
        score=lambda value: "–" if value is None else f"{value:.3f}",
    )
    environment.globals.update(many=many, zip=zip)
    return environment.get_template(template).render(values)


def many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def jpeg(pixels: Pixels, side: int, quality: int) -> str:
    """In base 64, for a `data:` URL."""
    return base64.b64encode(encode_jpeg(shrink(pixels, side), quality)).decode()
