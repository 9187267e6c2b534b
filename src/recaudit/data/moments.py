"""Times as dates. Files count from 1970 in seconds or in smaller units, and some only number their days."""

import math
from datetime import UTC, datetime

from recaudit.data.arrays import Array
from recaudit.data.dates import TICKS_PER_SECOND, unit_of_times
from recaudit.errors import RefusedError

_LAST_SHOWN_AS_DATE = 1e10  # seconds: the year 2286


def seconds_per_unit(times: Array) -> float | None:
    """None where the times are not dates."""
    unit = unit_of_times(times)
    return None if unit is None else 1 / TICKS_PER_SECOND[unit]


def parse_moment(given: object, unit: float | None) -> float:
    """A date such as 2024-03-01, in UTC unless it says otherwise, or a number as the time column has them."""
    text = str(given).strip()
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if math.isfinite(number):
        return number
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise RefusedError(f"{text!r} is neither a date such as 2024-03-01 nor a number") from None
    if unit is None:
        raise RefusedError(f"the data's times are not dates, so give {text} as a number on their scale")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / unit


def describe_moment(moment: float, unit: float | None) -> str:
    if unit is None or abs(moment * unit) >= _LAST_SHOWN_AS_DATE:
        return f"{moment:.15g}"
    return datetime.fromtimestamp(moment * unit, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
