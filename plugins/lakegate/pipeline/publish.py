"""Sends what the ledger says is due: quarantine copies, notifications and news of changed rows.

Each has a cursor, the last ledger version that it has dealt with. A cursor moves only afterwards, so a crash
repeats a message and never loses one.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from lakegate.ledger.delivery import Delivery, Event, Outcome
from lakegate.ledger.store import CURSORS, Ledger
from lakegate.pipeline.feed import BaseFeed
from lakegate.reports import DeliveryResult, describe_event, facts, headline, report
from lakegate.services.notifications import Measurement, Notification
from lakegate.services.storage import Storage
from lakegate.text import visible_lines
from lakegate.threads import map_ahead

MAX_PROBLEMS_IN_MESSAGE = 30


class Cursor:
    def __init__(self, feed: BaseFeed, ledger: Ledger, name: str) -> None:
        self.feed, self.ledger = feed, ledger
        self._key = f"{CURSORS}/{ledger.head.id}/{name}"
        self.position = self._stored()

    def _stored(self) -> int:
        try:
            return int(self.feed.archive.read(self._key))
        except FileNotFoundError:
            return 0

    def due(self) -> list[tuple[Delivery, Event]]:
        """Each delivery's last event of each version, since one that its own batch supersedes was never loaded."""
        due = []
        for delivery in self.ledger.changed_since(self.position):
            last_events = {event.ledger_version: event for event in delivery.history}
            due += [(delivery, event) for version, event in last_events.items() if version > self.position]
        return sorted(due, key=lambda pair: pair[1].ledger_version)

    def advance(self, version: int | None = None) -> None:
        version = self.ledger.head.version if version is None else version
        if version > self.position and version > self._stored():  # another run may have moved it further meanwhile
            self.feed.archive.write(self._key, str(version).encode())


def quarantine_due(feed: BaseFeed, ledger: Ledger) -> None:
    cursor = Cursor(feed, ledger, "quarantined")
    held = {delivery.id: delivery.as_of(event) for delivery, event in cursor.due() if event.outcome == Outcome.HELD}
    list(map_ahead(partial(_quarantine, feed), held.values(), 8))
    cursor.advance()


def _quarantine(feed: BaseFeed, held: Delivery) -> None:
    folder = _quarantine_folder(feed, held)
    taken = {"report.txt", "report.json"}
    for number, part in enumerate(held.parts, 1):
        name = PurePosixPath(part.path).name.encode()[-200:].decode(errors="ignore")
        name = f"{number}-{name}" if name.lower() in taken else name
        taken.add(name.lower())
        feed.archive.copy(part.original, folder, name)
    folder.write("report.txt", report(feed.name, held).encode())
    document = DeliveryResult.of(feed.name, held).as_json()
    folder.write("report.json", json.dumps(document, ensure_ascii=False, indent=1).encode())


def notify_due(feed: BaseFeed, ledger: Ledger) -> None:
    try:
        quarantine_due(feed, ledger)  # an alert points to the report, so that comes first
    finally:  # but people must hear of a file even if its copy cannot be written
        cursor = Cursor(feed, ledger, "notified")
        due = cursor.due()
        news = [(delivery, event) for delivery, event in due if _is_news(delivery, event)]
        superseded = defaultdict(list)  # names, by the id of the delivery that took their place
        for delivery, event in due:
            if event.outcome == Outcome.SUPERSEDED and not _is_news(delivery, event) and event.cause != "rebuild":
                superseded[delivery.superseded_by].append(delivery.named)
        feed.environment.notifier.send([_notification(feed, d, event, superseded[d.id]) for d, event in news])
        cursor.advance()
        verdicts = [delivery.as_of(event) for delivery, event in news]
        feed.environment.send_metrics([measurement for d in verdicts for measurement in _measurements(feed, d)])


def unannounced_change(feed: BaseFeed, ledger: Ledger) -> dict[str, Any] | None:
    """What the table's next asset event should say, if its rows changed since the last one, whoever changed them."""
    cursor = Cursor(feed, ledger, "announced")
    if ledger.head.rows_changed_in <= cursor.position:
        return None
    due = cursor.due()
    loads = [delivery.findings for delivery, event in due if event.outcome == Outcome.LOADED]
    change = {
        "files": len(loads),
        "rows": sum(findings.rows for findings in loads),
        "score": min((findings.score for findings in loads if findings.score is not None), default=None),
    }
    if undone := sum(event.outcome == Outcome.UNDONE for _, event in due):
        change["undone"] = undone
    return change


def mark_announced(feed: BaseFeed, version: int) -> None:
    Cursor(feed, feed.read_ledger(), "announced").advance(version)


def _quarantine_folder(feed: BaseFeed, delivery: Delivery) -> Storage:
    return feed.environment.quarantine / feed.name / delivery.id


def _is_news(delivery: Delivery, event: Event) -> bool:
    """That a later batch supersedes a delivery is routine, and the newcomer's notification names it."""
    causes = {other.cause for other in delivery.history if other.ledger_version == event.ledger_version}
    return not causes.isdisjoint(("arrival", "release", "undo")) or event.outcome == Outcome.HELD


def _measurements(feed: BaseFeed, delivery: Delivery) -> list[Measurement]:
    findings = delivery.findings
    values = {
        "RowsLoaded": findings.rows if delivery.is_loaded else None,
        "Score": findings.score if delivery.outcome != Outcome.UNDONE else None,
        "HeldFiles": int(delivery.is_held),
    }
    return [Measurement(feed.name, name, value) for name, value in values.items() if value is not None]


def _notification(feed: BaseFeed, now: Delivery, event: Event, superseded: Sequence[str]) -> Notification:
    delivery = now.as_of(event)
    findings, contract = delivery.findings, feed.contract
    subject = {Outcome.LOADED: "Data Quality Check PASSED", Outcome.HELD: "Data Quality Check FAILED"}
    lines = [f"File: {delivery.path}", f"Table: {contract.table}", *facts(feed.name, delivery)]
    about = {"About": contract.description, "Owner": contract.owner}
    lines += [f"{label}: {text}" for label, text in about.items() if text]
    if superseded and delivery.is_loaded:
        lines.append(f"It superseded: {', '.join(superseded[:MAX_PROBLEMS_IN_MESSAGE])}")
    if delivery.is_held:
        lines.append("The file was held, and none of its rows were loaded:")
        lines += [f"- {headline(problem)}" for problem in findings.problems[:MAX_PROBLEMS_IN_MESSAGE]]
        lines.append(f"Full report: {_quarantine_folder(feed, delivery).location('report.txt')}")
    release = f"lakegate release {feed.name} {delivery.id}"
    if event != now.history[-1]:
        lines.append(f"Since then: {describe_event(now.history[-1])}")
    elif delivery.is_held:
        lines.append(f"Have it sent again, or mend the contract and run: {release}")
    elif delivery.outcome == Outcome.DUPLICATE:
        lines.append(f"No rows were loaded. If it is no copy but another sender's: {release} --force --reason TEXT")
    if findings.warnings:
        lines += ["Warnings:", *(f"- {headline(warning)}" for warning in findings.warnings[:MAX_PROBLEMS_IN_MESSAGE])]
    warned = " with warnings" if delivery.is_loaded and findings.warnings else ""
    return Notification(
        subject.get(delivery.outcome, f"Delivery {delivery.outcome}") + warned,
        visible_lines(lines),
        {
            "feed": feed.name,
            "table": contract.table,
            "delivery_id": delivery.id,
            "path": delivery.path,
            **({"sender": delivery.sender} if delivery.sender else {}),
            "outcome": delivery.outcome,
            "rows": findings.rows,
            "score": findings.score,
            "failed_rules": [rule.rule for rule in findings.rules if rule.result != "PASS"],
        },
    )
