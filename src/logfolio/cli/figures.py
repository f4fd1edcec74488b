"""Checking and saving what a command draws: figures and reports."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from logfolio.cli.options import refuse_to_replace
from logfolio.core.errors import InputError, require


def check_figure(path: Path | None) -> None:
    if path:
        require("matplotlib", "plot")
        if path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg"):
            raise InputError(f"A figure's name ends in .png, .svg, .pdf or .jpg, unlike {path}.")


def check_report(path: Path | None, title: str | None, inputs: Iterable[str | Path]) -> None:
    from logfolio.output.pages import require_libraries

    if title and not path:
        raise InputError("--title names a report, so give --report FILE.html too.")
    if path:
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"A report's name ends in .html, unlike {path}.")
        refuse_to_replace(inputs, path)
        require_libraries()


def save_figure(figure: Any, path: Path) -> None:
    from logfolio.output.exports import replacing

    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=130)
