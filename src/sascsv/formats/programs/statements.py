"""Cuts a program into statements, and a statement into tokens."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, datetime
from typing import NamedTuple

from sascsv.core.errors import SasCsvError
from sascsv.core.value_labels import Key

_TOKEN = re.compile(
    r"""(?P<blank>[\s\x1a\ufeff]+)
    |(?P<comment>/\*.*?(?:\*/|\Z))
    |(?P<text>(?:'[^']*+')++|(?:"[^"]*+")++)(?P<suffix>(?i:dt|[dtxn])\b)?
    |(?P<word>[\d.]++[eE][-+]\d++(?![\w.])|[\w.]++)
    |(?P<mark>[<>^~¬]=|--|\?\?|.)""",
    re.VERBOSE | re.DOTALL,
)
_NUMBER = re.compile(r"([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][-+]?[0-9]{1,2})?")
_INLINE_DATA = re.compile("(?:DATALINES|CARDS|LINES)(4?)")  # lines of data follow it
_MISSING = re.compile(r"\.[A-Z_]?")
_NAME = re.compile(r"[^\W\d]\w{0,31}")
_SAS_EPOCH = date(1960, 1, 1)
NO_MACROS = "sascsv does not run macros. Write the macro's text in its place"


class NotUnderstood(SasCsvError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}.")


class Token(NamedTuple):
    kind: str  # word, mark, end, or for a quoted literal text, or its suffix: d, dt, t, x or n
    text: str  # without quotes
    line: int
    follows_blank: bool = True

    @property
    def word(self) -> str:
        """Returns a word or a mark in upper case, and nothing for a literal."""
        return self.text.upper() if self.kind in ("word", "mark") else ""

    @property
    def is_text(self) -> bool:
        return self.kind in ("text", "x")


class Statement:
    """The tokens of one statement, and a position among them."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens, self.place = tokens, 0

    def __bool__(self) -> bool:
        return self.place < len(self.tokens)

    def peek(self, ahead: int = 0) -> Token:
        if self.place + ahead < len(self.tokens):
            return self.tokens[self.place + ahead]
        return Token("end", "", self.tokens[-1].line if self.tokens else 0)

    def next(self) -> Token:
        if not self:
            raise self.error("the statement ends too early")
        self.place += 1
        return self.tokens[self.place - 1]

    def take(self, *words: str) -> str:
        """Moves past the next token if it is one of these, and returns it."""
        return self.next().word if self.peek().word in words else ""

    def expect(self, word: str) -> None:
        if not self.take(word):
            raise self.unexpected(word)

    def expect_end(self) -> None:
        if self:
            raise self.unexpected("a semicolon")

    def error(self, cause: str) -> NotUnderstood:
        return NotUnderstood(self.peek().line, cause)

    def unexpected(self, wanted: str) -> NotUnderstood:
        found = repr(self.peek().text[:40]) if self else "the end of the statement"
        if self.peek().word in ("&", "%"):
            return self.error(NO_MACROS)
        return self.error(f"sascsv expected {wanted}, and does not understand {found}")

    def is_at_name(self) -> bool:
        token = self.peek()
        return token.kind == "n" or bool(_NAME.fullmatch(token.word))

    def name(self) -> str:
        if not self.is_at_name():
            raise self.unexpected("a name")
        return self.next().text

    def is_at_integer(self) -> bool:
        return bool(re.fullmatch("[0-9]{1,9}", self.peek().word))

    def integer(self) -> int:
        if not self.is_at_integer():
            raise self.unexpected("a whole number")
        return int(self.next().text)

    def text(self) -> str:
        if not self.peek().is_text:
            raise self.unexpected("a quoted text")
        token = self.next()
        try:
            return bytes.fromhex(token.text).decode("ascii") if token.kind == "x" else token.text
        except ValueError:
            raise self.error("this hexadecimal text is not ASCII") from None

    def number(self) -> Key:
        """Reads a number, a date constant, or a missing value, which it returns as "." or ".A"."""
        sign, token = -1 if self.take("-", "+") == "-" else 1, self.peek()
        text = token.word or token.text.strip().upper()
        if token.kind == "d" and (day := _day(text)) is not None:
            value: Key = day
        elif token.kind in ("word", "text") and _NUMBER.fullmatch(text.removeprefix("-")):
            value = sign * float(text) + 0.0
        elif token.kind in ("word", "text") and _MISSING.fullmatch(text):
            value = text
        else:
            raise self.unexpected("a number")
        self.next()
        return value

    def is_at_format(self) -> bool:
        return "." in self.peek(self.peek().word == "$").word

    def format(self) -> str:
        if not self.is_at_format():
            raise self.unexpected("a format, such as 8.2 or $CHAR5.")
        return self.take("$") + self.next().word

    def options(self) -> dict[str, str]:
        """Reads the rest as options: words, or words with = and a value."""
        found = {}
        while self:
            name = self.next().word
            found[name] = self.next().text if self.take("=") and self else ""
        return found


def statements(text: str, comments: list[Token]) -> Iterator[Statement]:
    """Yields the statements that are not empty, and adds the comments to `comments`."""
    text, tokens, place, line = re.sub(r"\r\n?", "\n", text), list[Token](), 0, 1
    while found := _TOKEN.match(text, place):
        kind, word, stop = found.lastgroup, found[0], found.end()
        is_macro_comment = [token.word for token in tokens[:2]] == ["%"] and word == "*"
        if word.upper() in ("PROC", "DATA") and _is_macro_call(tokens):
            yield Statement(tokens)
            tokens = []
        if is_macro_comment or (not tokens and word.upper() in ("*", "COMMENT")):
            tokens, stop = [], text.find(";", place) + 1 or len(text)
        elif kind == "comment":
            comments.append(Token(kind, word, line))
        elif literal := found["text"]:
            plain = literal[1:-1].replace(2 * literal[0], literal[0]).replace("\n", "")
            tokens.append(Token((found["suffix"] or "text").lower(), plain, line))
        elif word in ("'", '"'):
            raise NotUnderstood(line, "this quote is never closed")
        elif word == ";":
            if len(tokens) == 1 and (lines := _INLINE_DATA.fullmatch(tokens[0].word)):
                stop = text.find(";;;;" if lines[1] else ";", stop) + 1 or len(text)
            yield from [Statement(tokens)] if tokens else []
            tokens = []
        elif kind != "blank":
            tokens.append(Token(kind or "", word, line, text[place - 1].isspace()))
        place, line = stop, line + text.count("\n", place, stop)
    if _is_macro_call(tokens):
        yield Statement(tokens)
    elif tokens and tokens[0].word not in ("RUN", "QUIT"):
        cause = "the statement that starts here has no semicolon, so the program may be cut off"
        raise NotUnderstood(tokens[0].line, cause)


def as_typed(tokens: list[Token]) -> str:
    """Returns the text of tokens, such as those of a label that has no quotes."""
    return "".join(" " * token.follows_blank + token.text for token in tokens).strip()


def _is_macro_call(tokens: list[Token]) -> bool:
    """Tells whether the tokens are a whole call of a macro, which needs no semicolon."""
    return (
        len(tokens) > 1 and tokens[0].word == "%" and (len(tokens) == 2 or tokens[-1].word == ")")
    )


def _day(text: str) -> float | None:
    try:
        return float((datetime.strptime(text, "%d%b%Y").date() - _SAS_EPOCH).days)
    except ValueError:
        return None
