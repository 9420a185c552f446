"""Reading untidy replies. A reader returns what the reply says, or nothing: never a default."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache

import regex

from lm_eval_longguide.core.text import words

TOP = 5
FEWEST_WORDS = 3
_WRAPPERS = [["score"], ["rating"], ["definition"], ["description"], ["guideline"], ["text"]]

_LIST_MARK = r"[ \t>]*+(?:(?:[-*•+]|\d{1,2}[.):]|#{1,6})[ \t]*+){0,2}"
_QUOTES = r"""[*_`"'“”\[\]]*+"""
_TOP_MARK = regex.compile(
    r"\b(?:top[ _-]?(?:5|five)|final (?:answer|list|selection))[^:\n]{0,80}:", regex.IGNORECASE
)
_NUMBER = regex.compile(
    r"(?<![-\d.,])(\d{1,6}(?:\.\d{1,6}|,\d\d?)?)(?![.,]?\d)"
    r"(?:[* ]{0,4}(?:/|out of|of)[* ]{0,4}(\d{1,6})|[ ]?(%|(?:[-–]|to )[ ]?\d))?"
)
_COUNTS_SOMETHING = regex.compile(r" (?!(?:stars?|points?|because|since|as|for)\b)\p{Ll}")
# A line that opens an entry for something that we did not ask about.
_OTHER_ENTRY = regex.compile(
    rf"\n{_LIST_MARK}{_QUOTES}(?!score|rating|reason|expla|justif|defin|descr|guide|final)"
    rf"\p{{L}}[\w-]{{0,20}}(?: [\w-]{{1,20}})?{_QUOTES}:",
    regex.IGNORECASE,
)
_SCORE_WORD = regex.compile(
    r"""\b(?:score|rating|rated?)\b(?: (?:of|is|it|this|an?)\b){0,2}[*"' :=]{0,8}""",
    regex.IGNORECASE,
)


def read_selection(reply: str, pool: Sequence[str]) -> list[str]:
    """Up to five metrics of the pool: those that the reply settles on, not those it weighs."""
    reply = _json_as_lines(reply)
    # The conclusion follows the last "Top 5:", unless the reply only repeats our question there.
    for conclusion in _TOP_MARK.split(reply)[:0:-1][:3]:
        first_line = conclusion.lstrip("*_ \n").partition("\n")[0]
        in_line = _names_in(first_line, pool)
        # "Clarity: it aids readability" opens a list, and names one metric alone.
        is_plain_list = len(in_line) > 1 and not regex.search(r":| [-–—] ", first_line)
        if named := _choice(in_line if is_plain_list else _listed(conclusion, pool)):
            return named
    return _choice(_listed(reply, pool))


def _listed(text: str, pool: Sequence[str]) -> list[str]:
    heads = _list_heads(text, pool)
    if len(heads) > 1:
        return heads
    # Prose that mentions more than five has not said which of them it wants.
    mentioned = _names_in(text, pool)
    return mentioned if len(mentioned) <= TOP else []


def _choice(named: list[str]) -> list[str]:
    # A reply that lists much of the pool has echoed it, and chosen nothing.
    return named[:TOP] if len(named) <= 2 * TOP else []


def read_scores(reply: str, names: Sequence[str], highest: int = 5) -> dict[str, float]:
    """Each name's first score from 1 to `highest`. Scores on another scale are left out."""
    scores: dict[str, float] = {}
    for name, text in _entries(reply, names, inline=True):
        score = _score_in(text, highest)
        if score is not None:
            scores.setdefault(name, score)
    return scores


def read_lines(reply: str, names: Sequence[str]) -> dict[str, str]:
    """Each name's first statement, as one line."""
    lines: dict[str, str] = {}
    for name, text in _entries(reply, names, inline=False):
        first_line = text.strip().partition("\n")[0]
        line = " ".join(first_line.strip('-•*_|:"“”, \t\r').split())
        unfinished = line.endswith(("...", "…", " meaning"))
        if len(words(line)) >= FEWEST_WORDS and not unfinished:
            lines.setdefault(name, line)
    return lines


def _entries(reply: str, names: Sequence[str], *, inline: bool) -> Iterator[tuple[str, str]]:
    """Each name that heads an entry, with the text up to the next such name."""
    text = _json_as_lines(reply)
    start = (
        rf"(?:^{_LIST_MARK}|[{{|,;]{_LIST_MARK}|(?<=\d\.?)[ ]++)"
        if inline
        else rf"^{_LIST_MARK}\|? ?"
    )
    # A bracket after the name, as in "Clarity (1-5): 4", is no part of the entry.
    after = (
        rf"(?: score| rating)?(?: ?\((?!\d[/)])[^()\n]{{0,40}}\)(?={_QUOTES}:))?{_QUOTES}[ \t]*+"
    )
    separator = r"(?:[:=|–—]|-(?!\w)|(?=\(?\d)|$)" if inline else r"(?:[:=|–—]|-(?!\w)|$)"
    pattern = rf"{start}{_QUOTES}{_name_pattern(tuple(names))}{after}{separator}"
    heads = list(regex.finditer(pattern, text, regex.IGNORECASE | regex.MULTILINE))
    ends = [head.start() for head in heads[1:]] + [len(text)]
    for head, end in zip(heads, ends, strict=False):
        yield _name_of(head, names), _OTHER_ENTRY.split(text[head.end() : end], maxsplit=1)[0]


def _score_in(entry: str, highest: int) -> float | None:
    """A number that opens the entry, follows the word "score", or is written like "4/5"."""
    opening = len(entry) - len(entry.lstrip("*_`\"'([:=|~ \t\r\n"))
    announced = {word.end() for word in _SCORE_WORD.finditer(entry)}
    for number in _NUMBER.finditer(entry):
        written, scale, no_score = number.groups()
        opens = number.start() == opening and _stands_alone(entry, number)
        if opens or scale or number.start() in announced:
            value = float(written.replace(",", "."))
            on_scale = not no_score and int(scale or highest) == highest
            return value if on_scale and 1 <= value <= highest else None
    return None


def _stands_alone(entry: str, number: regex.Match[str]) -> bool:
    """False for "2 sentences are vague", and for a next line's "2. Humour"."""
    rest = entry[number.end() :]
    numbers_a_list = "\n" in entry[: number.start()] and rest.startswith((". ", ") "))
    return not numbers_a_list and not _COUNTS_SOMETHING.match(rest)


def _json_as_lines(reply: str) -> str:
    """Rewrite a JSON object or list in the reply as `name: value` lines, if there is one."""
    found = regex.search(r"[{\[]", reply)
    try:
        value, end = json.JSONDecoder().raw_decode(reply, found.start() if found else len(reply))
        lines = list(_flatten(value))
    except ValueError, RecursionError:
        return reply
    return "\n".join([*lines, reply[end:]]) if any(":" in line for line in lines) else reply


def _flatten(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _flatten(item)
    elif isinstance(value, dict):
        for key, item in _keyed_by_name(value).items():
            if isinstance(item, dict) and [*map(str.lower, item)] in _WRAPPERS:
                item = next(iter(item.values()))
            if isinstance(item, dict | list):
                yield f"{key}:"
                yield from _flatten(item)
            else:
                yield f"{key}: {' '.join(str(item).split())}"
    else:
        yield str(value)


def _keyed_by_name(record: dict[str, object]) -> dict[str, object]:
    """Turn `{"metric": "Clarity", "score": 4}` into `{"Clarity": {"score": 4}}`."""
    for key, name in record.items():
        if key.lower() in ("metric", "name", "criterion") and isinstance(name, str):
            return {name: {other: item for other, item in record.items() if other != key}}
    return record


def _list_heads(text: str, pool: Sequence[str]) -> list[str]:
    """The names that open lines, from the last list that has several."""
    pattern = rf"^{_LIST_MARK}{_QUOTES}{_name_pattern(tuple(pool))}"
    heads = regex.finditer(pattern, text, regex.IGNORECASE | regex.MULTILINE)
    lists: list[list[str]] = [[]]
    for head in heads:
        if regex.match(r"\s*1[.)]", head.group()):
            lists.append([])
        lists[-1].append(_name_of(head, pool))
    return list(dict.fromkeys(next((names for names in lists[::-1] if len(names) > 1), lists[-1])))


def _names_in(text: str, pool: Sequence[str]) -> list[str]:
    found = regex.finditer(_name_pattern(tuple(pool)), text, regex.IGNORECASE)
    return list(dict.fromkeys(_name_of(match, pool) for match in found))


@lru_cache(maxsize=64)
def _name_pattern(names: tuple[str, ...]) -> str:
    """Any of the names as whole words, each in a group of its own, however its words are joined."""
    spellings = ("[-_ ]?".join(map(regex.escape, regex.split("[-_ ]", name))) for name in names)
    return rf"(?<![^\W_])(?:{'|'.join(f'({spelling})' for spelling in spellings)})(?![^\W_])"


def _name_of(match: regex.Match[str], names: Sequence[str]) -> str:
    return names[(match.lastindex or 1) - 1]
