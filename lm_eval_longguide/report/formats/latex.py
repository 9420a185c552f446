"""Tables to paste into a paper, or to `\\input`."""

from lm_eval_longguide.core.printable import one_line
from lm_eval_longguide.report.build import Report
from lm_eval_longguide.report.table import Cell, Table, shown

OPENING = rb"% Needs .*\\caption\{Leaderboard"
_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        # After the `\\` that ends a row, these would be read as its options.
        **{character: f"{{{character}}}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


def as_latex(report: Report) -> str:
    blocks = [r"% Needs \usepackage{booktabs}.", *map(_table, report.tables)]
    return "\n\n".join(blocks + [_escape(note) for note in report.notes]) + "\n"


def _table(table: Table) -> str:
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    caption = _escape(" ".join([f"{table.caption}.", *table.notes]))
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{caption}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _row(list(table.columns)),
        r"\midrule",
        *map(_row, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _row(cells: list[Cell]) -> str:
    return " & ".join(_escape(shown(cell)) for cell in cells) + r" \\"


def _escape(text: str) -> str:
    return one_line(text).translate(_ESCAPES)
