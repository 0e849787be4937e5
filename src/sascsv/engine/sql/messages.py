"""Says in our own words what is wrong with a user's SQL, and what to type instead."""

from __future__ import annotations

import re

from sascsv.core.columns import UnknownColumn
from sascsv.core.errors import SasCsvError, nearest

_OPERATORS = {"eq": "=", "ne": "<>", "gt": ">", "ge": ">=", "lt": "<", "le": "<="}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# The habits of SAS and R. Each pattern is tried on SQL whose quoted texts have been emptied.
_HABITS = {
    r"[\^~¬]=": "`{0}` is not SQL. Write <> for 'not equal'.",
    r"(?:=|\bin) *:": "`{0}` is SAS. To test how a text starts, write DX LIKE 'E11%'.",
    r"(?:=|<>|\beq|\bne) *\.(?![\w.])": "`{0}` is SAS. Write IS NULL or IS NOT NULL.",
    r"\bis +(?:not +)?missing\b": "`{0}` is SAS. Write IS NULL or IS NOT NULL.",
    r"\bis\.na\b": "`{0}` is R. Write IS NULL.",
    r"%in%": "`{0}` is R. Write DX IN ('E11', 'E13').",
    r"&&?|(?<!\|)\|(?!\|)": "`{0}` does not join conditions in SQL. Write AND or OR.",
    r"\bin *\( *[\w.']+ +[\w.']": "the values after IN need commas between them.",
    r"[<>]=? *\w+ *[<>]": "SQL has no chain of comparisons. Write AGE BETWEEN 18 AND 64.",
    r"^\W*(?:select \()?(if|where)\b(?! *\()": (
        "leave out the word `{1}`, and write only the condition."
    ),
    r"[\u2018\u2019\u201c\u201d]": (
        "it has the curly quote `{0}`. Type straight quotes, as in 'E11'."
    ),
    r"\b[a-z]\w* +contains\b": "CONTAINS is SAS. Write DX LIKE '%E11%'.",
}
_SAS_FUNCTIONS = {
    "missing": "X IS NULL",
    "intck": "date_diff('day', START, STOP)",
    "intnx": "DAY + INTERVAL 1 MONTH",
    "mdy": "make_date(YEAR, MONTH, DAY)",
    "upcase": "upper(X)",
    "lowcase": "lower(X)",
    "strip": "trim(X)",
    "datepart": "X::DATE",
    "put": "X::VARCHAR",
    "input": "X::DOUBLE",
    "ifn": "if(CONDITION, A, B)",
    "ifelse": "if(CONDITION, A, B)",
    "yrdif": "age_years(DOB, DAY)",
    "index": "instr(X, 'text')",
}
# DuckDB's other errors about names and types.
_CAUSES = {
    r"(?:Table|table) (?:with name )?\"?([^\"!]+?)\"? (?:does not exist|not found)": (
        "there is no table {1!r}."
    ),
    r"column \"?([^\"]+?)\"? must appear in the GROUP BY": (
        "{1} is neither in GROUP BY nor inside an aggregate such as max({1}). Write GROUP BY ALL."
    ),
    r"Ambiguous reference to column name \"([^\"]+)\"": (
        "several tables have the column {1!r}. Put its table's name before it, as in a.{1}."
    ),
    r"does not have a column named \"([^\"]+)\"": "that table has no column {1!r}.",
    r"(?i)cannot contain aggregates|aggregate function calls cannot": (
        "an aggregate such as sum or count cannot stand here. Compute it first, in a `summary`."
    ),
    r"cannot contain window functions": (
        "a window function cannot stand in a condition. Give it a name in `compute` first."
    ),
    r"Cannot (?:compare|mix) values of type (\w+)(?:\S*) and (?:type )?(\w+)": (
        "it compares or mixes a {1} with a {2}. Write a date as '2015-10-01', in single quotes."
    ),
    r"Could not convert string '(.*?)' to BOOL": ("{1!r} is a text, and not a condition."),
    r"Could not convert string '(.*?)' to": "it uses the text {1!r} where a number is needed.",
    r"invalid (?:date|timestamp) field format|field value out of range": (
        "a date is not valid. Write it as '2015-10-01'."
    ),
    r"Unimplemented type for cast \((\w+) -> (\w+)\)": (
        "it uses a {1} where a {2} is needed. Write a date as '2015-10-01', in single quotes."
    ),
    r"No function matches the given name and argument types '\"?([^'\"(]+)\"?\((.*?)\)'": (
        "`{1}` does not work on ({2}). Check the types of its arguments."
    ),
}
_TYPES = {"VARCHAR": "text", "STRING_LITERAL": "text", "TIMESTAMP": "datetime", "DATE": "date"}
_TYPES |= dict.fromkeys(["DOUBLE", "INTEGER", "INTEGER_LITERAL", "BIGINT", "DECIMAL"], "number")
_TYPES |= {"BOOLEAN": "condition"}


def syntax_error(sql: str, said: str) -> SasCsvError:
    """Takes the SQL that could not be parsed, and what the parser said of it."""
    if day := re.search(r"""(?i)['"](\d\d?)([a-z]{3})(\d{4})['"]d\b""", sql):
        month = _MONTHS.index(day[2].lower()) + 1 if day[2].lower() in _MONTHS else 1
        return SasCsvError(f"{day[0]} is a SAS date. Write '{day[3]}-{month:02}-{day[1]:0>2}'.")
    bare = re.sub(r"'[^']*'", "''", sql)
    if word := re.search(r"(?i)(?<=[\w)'] )(eq|ne|gt|ge|lt|le)(?= +[\w('\"-])", bare):
        return SasCsvError(f"`{word[0]}` is SAS, and not SQL. Write {_OPERATORS[word[0].lower()]}.")
    if habit := _habit_in(bare):
        return SasCsvError(habit)
    if sql.count("'") % 2 or bare.count("(") != bare.count(")"):
        mark = "single quote" if sql.count("'") % 2 else "bracket"
        return SasCsvError(f"the SQL is not valid: a {mark} is not closed.")
    near = re.search(r'near "(.*?)"', said, re.DOTALL)
    place = f"at `{near[1][:40]}`" if near and near[1] != ")" else "at its end"
    return SasCsvError(f"the SQL is not valid {place}. Put text in single quotes, as in 'E11'.")


def binding_error(text: str) -> SasCsvError:
    """Takes what DuckDB said of SQL that it could parse, and that holds no value from the data."""
    if column := re.search(r'Referenced column "?(.*?)"? (?:was )?not found', text):
        similar = re.findall(r'"(?:[^".]*\.)?([^"]+)"', text.partition("Candidate bindings")[2])
        if habit := _habit_in(column[1]):
            return SasCsvError(habit)
        advice = nearest(column[1], (name for name in similar if not name.startswith("_$")))
        quotes = f" If it is a text, put it in single quotes: '{column[1]}'."
        return UnknownColumn(f"there is no column {column[1]!r}.{advice or quotes}")
    if function := re.search(r'Function with name "?(\S+?)"? does not exist', text):
        name, similar = function[1], re.findall(r'Did you mean "(?:\w+\.)*(\w+)"', text)
        instead = name.lower() in _SAS_FUNCTIONS and f" Write {_SAS_FUNCTIONS[name.lower()]}."
        unknown = f"SQL has no function {name!r}.{instead or nearest(name, similar)}"
        return SasCsvError(_habit_in(name) or unknown)
    for pattern, cause in _CAUSES.items():
        if found := re.search(pattern, text):
            words = [
                re.sub(r"\w+", lambda w: _TYPES.get(w[0], w[0]), x or "") for x in found.groups()
            ]
            is_operator = "does not work" in cause and _habit_in(found[1])
            return SasCsvError(is_operator or cause.format(found[0], *words))
    detail = " ".join(text.partition(" Error: ")[2].partition("Candidate")[0].split()) or text
    if "volatile" in text:
        detail += ". For a shuffled order that every run repeats, use hash(ID) or hash(ID, 2)"
    return SasCsvError(f"this SQL cannot be run: {detail.rstrip('.!')}.")


def _habit_in(sql: str) -> str:
    for pattern, advice in _HABITS.items():
        if found := re.search(pattern, sql, re.IGNORECASE):
            return advice.format(found[0], *found.groups())
    return ""
