"""How results describe themselves, without fitting or loading anything."""

from collections.abc import Sequence
from html import escape

from ..containers.base import Container
from ..spec.space import Space


def as_text(kind: str, settings: str, data: Container, members: str) -> str:
    lines = [f"{name + ':':<9}{value}" for name, value in _facts(data, members).items()]
    return "\n".join([f"<{_title(kind, settings, data)}>", *lines])


def as_html(kind: str, settings: str, data: Container, members: str) -> str:
    cell = "style='text-align: left'"
    rows = "".join(
        f"<tr><th {cell}>{name}</th><td {cell}>{escape(value)}</td></tr>"
        for name, value in _facts(data, members).items()
    )
    # The classes keep notebooks from typesetting what stands between dollar signs.
    return (
        "<div class='tex2jax_ignore mathjax_ignore'>"
        f"<strong>{escape(_title(kind, settings, data))}</strong><table>{rows}</table></div>"
    )


def _title(kind: str, settings: str, data: Container) -> str:
    return f"pdloess.{kind} of {data.series_count():,} series: {settings}"


def _facts(data: Container, members: str) -> dict[str, str]:
    (x, y), length = data.axis_labels(), data.variables[0].layout.length
    x = _some(data.axis.names) if isinstance(data.axis, Space) else x
    facts = {
        "y": y or _some(data.names.dropna()),
        "x": f"{x} ({length:,} {data.axis.kind})".strip(),
    }
    if (groups := data.groups) is not None:
        names = ", ".join(str(name) for name in groups.names if name is not None)
        facts["by"] = f"{names} ({_some(groups)})".strip()
    return {name: value for name, value in (facts | {"members": members}).items() if value}


def _some(labels: Sequence[object]) -> str:
    more = f" and {len(labels) - 5:,} more" if len(labels) > 5 else ""
    return ", ".join(str(label)[:40] for label in labels[:5]) + more
