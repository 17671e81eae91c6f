"""Tables as Markdown and LaTeX, with every name kept as text."""

import re
from collections.abc import Iterable

from coinbench.show.tables import WORD_COLUMNS, TextTable

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", '"': "''"}
_LATEX |= {special: f"\\{special}" for special in "&%$#_{}"}


def to_markdown(tables: Iterable[TextTable], legend: str) -> str:
    lines = []
    for table in tables:
        heading, *rows = ("| " + " | ".join(map(_markdown, row)) + " |" for row in _rows(table))
        rule = "|" + "".join(":--|" if column in WORD_COLUMNS else "--:|" for column in table.cells)
        lines += [f"### {_markdown(table.title)}", "", _markdown(table.caption), "", heading, rule, *rows, ""]
        lines += [line for note in filter(None, [*table.notes, table.power]) for line in (_markdown(note), "")]
    return "\n".join([*lines, _markdown(legend), ""])


def to_latex(tables: Iterable[TextTable], legend: str) -> str:
    lines = [r"% Needs \usepackage{booktabs}."]
    for table in tables:
        heading, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in _rows(table))
        alignment = "".join("l" if column in WORD_COLUMNS else "r" for column in table.cells)
        caption = _latex(f"{table.title}; {table.caption}. {legend} {table.power}")
        lines += [r"\begin{table*}", r"\centering\footnotesize\setlength{\tabcolsep}{3pt}", rf"\caption{{{caption}}}"]
        lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"]
        lines += [r"\end{tabular}", r"\end{table*}", ""]
    return "\n".join(lines)


def _rows(table: TextTable) -> list[list[str]]:
    return [list(table.cells), *table.cells.to_numpy().tolist()]


def _markdown(text: str) -> str:
    one_line = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_\[\]|$~#])", r"\\\1", one_line)


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))
