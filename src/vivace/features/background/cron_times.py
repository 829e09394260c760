"""Finds the next time that matches a cron expression, in local time."""

import os
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from vivace.core.errors import InputError

MAX_EXPRESSION_CHARS = 500


def local_zone() -> tzinfo:
    """Finds the local zone with its daylight saving rules, which `astimezone()` lacks."""
    name = os.environ.get("TZ", "").removeprefix(":") or "/etc/localtime"
    with suppress(OSError, KeyError, ValueError):
        if not os.path.isabs(name):
            return ZoneInfo(name)
        with open(name, "rb") as file:
            return ZoneInfo.from_file(file)
    return datetime.now().astimezone().tzinfo or UTC


def next_time(cron: str, after: float, zone: tzinfo) -> float:
    if len(cron) > MAX_EXPRESSION_CHARS or len(cron.split()) != 5:
        raise InputError("A cron expression has five fields: minute, hour, day, month and weekday.")
    try:
        # In a repeated hour, the next time on the clock may already have passed.
        times = (time.timestamp() for time in CronSim(cron, datetime.fromtimestamp(after, zone)))
        return next(time for time in times if time > after)
    except CronSimError as error:
        raise InputError(f"{cron!r} is no cron expression: {str(error).lower()}.") from None
    except StopIteration:
        raise InputError(f"{cron!r} names no time that will come.") from None
