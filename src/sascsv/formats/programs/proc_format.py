"""The VALUE and INVALUE statements of PROC FORMAT."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile

from sascsv.core.value_labels import DEFAULT_FUZZ, Key, Range
from sascsv.formats.catalogs.definition import Definition, Nested, Unusable
from sascsv.formats.programs.statements import NotUnderstood, Statement, Token, as_typed
from sascsv.formats.sas7bdat.display import DisplayFormat

Ranges = list[Range | None]  # None is OTHER


@dataclass
class UserInformat:
    """An INVALUE that reads numbers."""

    options: dict[str, str]
    texts: dict[str, Key] = field(default_factory=dict)  # the value for a field's exact text
    numbers: list[tuple[Range, Key]] = field(default_factory=list)  # for a field read as a number
    other: str = ""  # the informat for all else, if it is not the plain one


def name_of(statement: Statement) -> str:
    """Reads the name that follows VALUE, INVALUE or PICTURE."""
    return statement.take("$") + statement.name().upper()


def definition(statement: Statement, is_text: bool) -> Definition:
    """Reads a VALUE statement from after its name."""
    found = Definition()
    try:
        found.fuzz = abs(float(_options(statement).get("FUZZ", DEFAULT_FUZZ)))
        for ranges, tokens in _pairs(statement, is_text):
            label = _label(Statement(tokens))
            for one in ranges:
                if one is None:
                    found.other = label
                else:
                    found.ranges.append(one)
                    found.labels.append(label)
    except (NotUnderstood, ValueError) as error:
        raise Unusable(str(error).rstrip(".")) from None
    return found


def user_informat(statement: Statement) -> UserInformat:
    """Reads an INVALUE statement from after its name."""
    found = UserInformat(_options(statement))
    quoted = {token.text.rstrip() for token in statement.tokens if token.is_text}
    for ranges, tokens in _pairs(statement, is_text=None):
        result = Statement(tokens)
        if ranges == [None] and (result.take("_SAME_", "_ERROR_") or _is_nested(result)):
            if tokens[0].word == "_ERROR_":
                raise result.error("sascsv does not support _ERROR_ in an informat")
            found.other = _nested(result) if result else ""
            continue
        value = None if result.take("_SAME_") else result.number()
        result.expect_end()
        for one in ranges if value is not None else ():
            assert value is not None
            if one and one.is_single and isinstance(one.start, str) and one.start in quoted:
                found.texts[one.start] = value
            elif one and not quoted & {one.start, one.end}:
                found.numbers.append((one, value))
            else:
                raise result.error("sascsv supports only single texts and ranges of numbers here")
    return found


def _options(statement: Statement) -> dict[str, str]:
    if not statement.take("("):
        return {}
    rest = statement.tokens[statement.place :]
    inside = list(takewhile(lambda token: token.word != ")", rest))
    statement.place += len(inside)
    statement.expect(")")
    return Statement(inside).options()


def _pairs(statement: Statement, is_text: bool | None) -> Iterator[tuple[Ranges, list[Token]]]:
    """Yields each list of ranges, with the tokens after its equals sign."""
    parts: list[list[Token]] = [[]]
    while statement:
        if (token := statement.next()).word == "=":
            parts.append([])
        else:
            parts[-1].append(token)
    if parts == [[]]:
        return
    if len(parts) == 1 or not all(parts):
        raise statement.error("each range needs an equals sign and a value")
    ranges = _ranges(Statement(parts[0]), is_text)
    for part in parts[1:-1]:
        size, following = _split(part, is_text)
        yield ranges, part[:size]
        ranges = following
    yield ranges, parts[-1]


def _split(part: list[Token], is_text: bool | None) -> tuple[int, Ranges]:
    """Finds where a label ends and the next ranges begin. A label may be several literals."""
    closing = {"[": "]", "(": ")"}.get(part[0].word)
    least = [token.word for token in part].index(closing) + 1 if closing in _words(part) else 1
    least += part[0].word == "-"
    for size in range(least, min(len(part), least + 100)):
        with suppress(NotUnderstood):
            return size, _ranges(Statement(part[size:]), is_text)
        if closing or part[size].is_text != part[0].is_text:
            break
    return least, _ranges(Statement(part[least:] or part), is_text)


def _words(tokens: list[Token]) -> set[str]:
    return {token.word for token in tokens}


def _ranges(statement: Statement, is_text: bool | None) -> Ranges:
    """With `is_text` None, as in an informat, a key is text if it is quoted."""

    def key(open_end: str) -> Key | None:
        if statement.take(open_end):
            return None
        if statement.peek().is_text and is_text is not False:
            return statement.text().rstrip()
        if not is_text:
            return statement.number()
        sign = statement.take("-")
        if statement.peek().kind != "word":
            raise statement.unexpected("a value")
        return sign + statement.next().text

    found = Ranges()
    while statement:
        if found and not statement.take(",") and is_text is not False:
            raise statement.unexpected("a comma")
        if statement.take("OTHER"):
            found.append(None)
            continue
        start, start_excluded = key("LOW"), bool(statement.take("<"))
        if dash := statement.take("-", "--"):
            end_excluded, end = bool(statement.take("<")), key("HIGH")
            end = -end + 0.0 if dash == "--" and isinstance(end, float) else end
            found.append(Range(start, end, "", start_excluded, end_excluded))
        elif start is None or start_excluded:
            raise statement.unexpected("a dash")
        else:
            found.append(Range(start, start, ""))
    return found


def _label(statement: Statement) -> str | Nested:
    if _is_nested(statement):
        return Nested(DisplayFormat.parse(_nested(statement)).name)
    if statement.peek().is_text:
        text = "".join(statement.text() for _ in statement.tokens)
    else:
        text = as_typed(statement.tokens)
    return text.rstrip()


def _is_nested(statement: Statement) -> bool:
    return statement.peek().word in ("[", "(")


def _nested(statement: Statement) -> str:
    """Reads [FORMAT.] or (|FORMAT.|)."""
    while statement.take("[", "(", "|"):
        pass
    name = statement.format()
    while statement.take("]", ")", "|"):
        pass
    statement.expect_end()
    return name
