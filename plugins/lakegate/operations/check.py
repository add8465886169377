"""Gives files the verdicts that a load would give them now, and writes nothing."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from lakegate import sql
from lakegate.errors import LakegateError
from lakegate.ledger.delivery import Delivery, Outcome
from lakegate.pipeline.archive import Offered
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import Manifest
from lakegate.pipeline.plan import plan_offered
from lakegate.pipeline.route import route
from lakegate.pipeline.runner import run_checks
from lakegate.pipeline.stage import add_staged

PREVIEW_ROWS = 5

Preview = list[dict[str, Any]]


def check(feed: Feed, files: Sequence[Offered]) -> list[tuple[Delivery, Preview]]:
    """Each verdict with its first typed rows. `feed` comes from `Feed.inspect`.

    A file that the ledger already has under its path is judged again, by today's contract.
    """
    manifest = plan_offered(feed, feed.read(), files, again=True)
    if manifest.unread:
        raise LakegateError("\n".join(manifest.unread))
    decision, manifest = route(feed, run_checks(feed, manifest), feed.read(), again=True)
    previews = _previews(feed, manifest)
    return [(_as_checked(delivery), previews[delivery.id]) for delivery in decision.verdicts.values()]


def _as_checked(delivery: Delivery) -> Delivery:
    """Each file's own verdict, even if another of those named would then supersede it."""
    verdict = delivery.history[0]
    if verdict.outcome == Outcome.LOADED:
        verdict = verdict.copy_with(outcome=Outcome.PASSED)
    return delivery.copy_with(history=[verdict])


def _previews(feed: Feed, manifest: Manifest) -> dict[str, Preview]:
    previews: dict[str, Preview] = defaultdict(list)
    if not manifest.staged:
        return previews
    with feed.engine() as engine:
        staged = add_staged(engine, feed, manifest.staged)
        columns = sql.names(["delivery_id", *feed.contract.definition.columns])
        first = f"SELECT {columns} FROM {staged.rows} WHERE source_row <= {PREVIEW_ROWS}"
        for row in engine.rows(f"{first} ORDER BY source_file, source_row"):
            preview = previews[row.pop("delivery_id")]
            if len(preview) < PREVIEW_ROWS:  # each part has rows with these numbers
                preview.append(row)
    return previews
