"""The CSV text of a stored SAS value, by plain and slow Python."""

from datetime import date, timedelta
from fractions import Fraction
from functools import lru_cache


def sas_date(day):
    """Walks SAS's calendar, which has no 29 February in 4000 or 8000. None outside 1 to 9999."""
    for skipped, before in enumerate((date(4000, 2, 29), date(8000, 2, 29), None)):
        try:
            found = date(1960, 1, 1) + timedelta(days=day + skipped)
        except OverflowError:
            return None
        if before is None or found < before:
            return found
    return None


def clock(micros):
    seconds, fraction = divmod(abs(micros), 10**6)
    text = f"{'-' * (micros < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return text + f".{fraction:06}".rstrip("0").rstrip(".")


def to_micros(value):
    whole = int(value)
    return whole * 10**6 + round(float(Fraction(value) - whole) * 1e6)


@lru_cache(2**16)
def cell_text(value, kind="number", zero_pad=0):
    if value is None or isinstance(value, str):
        return value or ""
    value = float(value)
    if kind != "number" and abs(value) < 253_717_747_200:
        if kind == "time":
            return clock(to_micros(value))
        if kind == "date" and value.is_integer() and (day := sas_date(int(value))):
            return day.isoformat()
        days, micros = divmod(to_micros(value), 86_400 * 10**6)
        if kind == "datetime" and (day := sas_date(days)):
            return f"{day.isoformat()} {clock(micros)}"
    if value.is_integer() and abs(value) <= 2**53:
        return f"{int(value):0{zero_pad}}"
    return repr(value).removesuffix(".0")


def csv_bytes(rows, delimiter=","):
    def field(text):
        needs_quotes = set(text) & set(delimiter + '"\r\n')
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    return "".join((delimiter.join(map(field, row)) or '""') + "\n" for row in rows).encode()
