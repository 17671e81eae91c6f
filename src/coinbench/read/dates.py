"""Reads calendar dates in any common spelling."""

import re
from datetime import date, datetime

from dateutil import parser

ORDERS = ("dmy", "mdy", "ymd")

_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s*", re.I)
_NUMERIC = re.compile(r"(\d{1,4}) ?[-/.年 ] ?(\d{1,2})(?: ?[-/.月 ] ?(\d{1,4})[日.]?|月)?")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)")


def readings(text: str) -> dict[str, date]:
    """What a date means under each order of day, month and year that can read it."""
    text = _WEEKDAY.sub("", text)
    match = _NUMERIC.fullmatch(text) or _COMPACT.fullmatch(text)
    if match is None:
        worded = _worded(text)
        return dict.fromkeys(ORDERS, worded) if worded else {}
    first, second, third = match.groups()
    if len(first) == 4:
        spelt = dict.fromkeys(ORDERS, (first, second, third or "1"))
    elif third is None:
        return {}
    else:
        spelt = {"dmy": (third, second, first), "mdy": (third, first, second), "ymd": (first, second, third)}
    return {order: day for order, parts in spelt.items() if (day := _numeric(*parts))}


def _numeric(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4):
        return None
    century = 0 if len(year) == 4 else 1900 if int(year) >= 70 else 2000
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


def _worded(text: str) -> date | None:
    if len(text) > 40 or not re.search("[a-z]{3}", text, re.I):
        return None
    try:
        # dateutil fills what is missing from its default, so two defaults show a missing year or month.
        one, other = (parser.parse(text, default=datetime(2001 + n, 1 + n, 1), ignoretz=True) for n in (0, 1))
    except (ValueError, OverflowError):
        return None
    return one.date() if one == other and one.time() == datetime.min.time() else None
