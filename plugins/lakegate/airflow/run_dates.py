"""Which business dates a DAG run is about."""

from datetime import date, timedelta
from zoneinfo import ZoneInfo

from airflow.sdk import Context

from lakegate.contract.model import Contract
from lakegate.errors import UsageError
from lakegate.landing import DateRange


def expected_date(contract: Contract, context: Context) -> date | None:
    """The business date whose file a scheduled or backfill run is for. Other runs expect none."""
    run = context["dag_run"]
    if not (contract.schedule and contract.source.pattern.dated and run.run_type in ("scheduled", "backfill")):
        return None
    day = (run.logical_date or run.run_after).astimezone(ZoneInfo(contract.timezone)).date()
    return day - timedelta(days=contract.schedule.lag_days)


def dates_to_load(contract: Contract, context: Context) -> DateRange:
    """A backfill run takes its own date. Any other takes `from` and `to` if given, else every new file."""
    if context["dag_run"].run_type == "backfill" and (day := expected_date(contract, context)):
        return DateRange(day, day)
    given = [context["params"].get(name) for name in ("from", "to")]
    try:
        return DateRange(*(date.fromisoformat(str(text)) if text else None for text in given))
    except ValueError:
        raise UsageError(f"`from` and `to` are dates such as 2025-04-01, not {given}") from None
