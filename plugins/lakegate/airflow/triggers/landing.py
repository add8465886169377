"""Triggers on the landing area: one that waits for a date's files, and watchers that name the feeds with new files.

A watcher's event is only a hint. One serves all feeds, since two readers of a queue would take each other's messages.
"""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import unquote_plus

from airflow.triggers.base import BaseEventTrigger, TriggerEvent

from lakegate.airflow.scheduling.awaited import awaited_senders
from lakegate.airflow.services import use_airflow_connection
from lakegate.airflow.triggers.base import Trigger
from lakegate.contract.source import Source
from lakegate.project.heading import Heading
from lakegate.project.landing import concerns, is_whole, landed_deliveries
from lakegate.services.aws.clients import AwsError, call
from lakegate.services.aws.s3 import S3
from lakegate.services.environment import Environment
from lakegate.services.local.folder import Folder
from lakegate.services.settings import AwsSettings
from lakegate.services.storage import Storage

log = logging.getLogger(__name__)

FOLDER_POLL_SECONDS, S3_POLL_SECONDS = 1.0, 30.0
LONG_POLL_SECONDS = 20  # the most that SQS allows
GATHER_SECONDS = 5.0  # a burst of files becomes one event. Well within a queue's visibility timeout
OUTAGE_PAUSE_SECONDS = 30.0


def where_files_land(heading: Heading) -> dict[str, Any]:
    """All that a trigger needs of a contract. It has no project folder to read one from."""
    return heading.source.model_dump(mode="json", include={"path", "done", "expect"}, exclude_defaults=True)


def landing_area(environment: Environment) -> str:
    """All that a trigger needs of an environment. Airflow stores it openly, and restarts a watcher if it changes."""
    landing = environment.landing
    return json.dumps([landing.location(), landing.aws.model_dump() if isinstance(landing, S3) else None])


def _storage(area: str) -> Storage:
    location, aws = json.loads(area)
    return S3.at(location, AwsSettings(**aws)) if aws else Folder(Path(location))


def _pause_after_listing(landing: Storage, began: float) -> float:
    """A huge folder must not hog the triggerer."""
    return max(FOLDER_POLL_SECONDS if isinstance(landing, Folder) else S3_POLL_SECONDS, 10 * (time.time() - began))


def watcher_for(environment: Environment, headings: Mapping[str, Heading]) -> BaseEventTrigger | None:
    """S3 without a queue is left to the sweep: listing it all day would cost more than the queue."""
    sources = {feed: where_files_land(heading) for feed, heading in headings.items()}
    if queue := environment.settings.arrivals_queue:
        return QueueWatcher(landing_area(environment), sources, queue=queue)
    return FolderWatcher(landing_area(environment), sources) if isinstance(environment.landing, Folder) else None


class FileTrigger(Trigger):
    """Fires once: when each expected sender's delivery for the business date is whole, or at the deadline.

    It does not wait for the `recorded` senders, which the ledger has already.
    """

    def __init__(
        self, area: str, source: dict[str, Any], day: str, deadline: float, recorded: Sequence[str] = ()
    ) -> None:
        super().__init__(area=area, source=source, day=day, deadline=deadline, recorded=list(recorded))
        self.recorded = recorded
        self.landing = _storage(area)
        self.source = Source.model_validate(source)
        self.day = date.fromisoformat(day)
        self.deadline = deadline

    async def run(self) -> AsyncIterator[TriggerEvent]:
        use_airflow_connection()
        while True:
            began = time.time()
            landed = not await asyncio.to_thread(awaited_senders, self.landing, self.source, self.day, self.recorded)
            if landed or began >= self.deadline:
                yield TriggerEvent({"landed": landed})
                return
            await asyncio.sleep(min(_pause_after_listing(self.landing, began), self.deadline - time.time()))


class _Watcher(Trigger, BaseEventTrigger):
    def __init__(self, area: str, sources: dict[str, dict[str, Any]], queue: str | None = None) -> None:
        super().__init__(area=area, sources=sources, queue=queue)
        self.landing, self.queue = _storage(area), queue
        self.sources = {feed: Source.model_validate(source) for feed, source in sources.items()}


class FolderWatcher(_Watcher):
    """Fires for files that are new or changed, and at its start for all, since some may have come while it was down."""

    async def run(self) -> AsyncIterator[TriggerEvent]:
        seen: dict[str, set[int]] = {feed: set() for feed in self.sources}
        next_look = dict.fromkeys(self.sources, 0.0)

        def has_new_files(feed: str) -> bool:
            began, before = time.time(), seen[feed]
            try:
                deliveries = landed_deliveries(self.landing, self.sources[feed])
            except OSError:  # the sweep finds it too, and reports it in that feed's DAG
                deliveries = []
            seen[feed] = {hash((d.path, d.size, d.version)) for d in deliveries if is_whole(self.landing, d)}
            next_look[feed] = began + _pause_after_listing(self.landing, began)
            return not seen[feed] <= before

        def look() -> list[str]:
            return [feed for feed in self.sources if time.time() >= next_look[feed] and has_new_files(feed)]

        while True:
            if feeds := await asyncio.to_thread(look):
                yield TriggerEvent({"feeds": feeds})
            await asyncio.sleep(FOLDER_POLL_SECONDS)


class QueueWatcher(_Watcher):
    """Reads S3's events from SQS, whether they came straight or through EventBridge.

    The provider's trigger would put whole messages into the asset event, start a run for anyone's files, and delete
    the messages before it fires.
    """

    async def run(self) -> AsyncIterator[TriggerEvent]:
        use_airflow_connection()
        while True:
            try:
                messages = await asyncio.to_thread(self._gather)
                if feeds := await asyncio.to_thread(self.feeds_named_in, [message["Body"] for message in messages]):
                    yield TriggerEvent({"feeds": feeds})
                await asyncio.to_thread(self._delete, messages)
            except AwsError as error:
                log.error("Cannot read %s, so files wait for the sweep: %s", self.queue, error)
                await asyncio.sleep(OUTAGE_PAUSE_SECONDS)

    def feeds_named_in(self, bodies: list[str]) -> list[str]:
        area = self.landing.location() + "/"
        keys = {url.removeprefix(area) for body in bodies for url in _objects(body) if url.startswith(area)}
        return [feed for feed, source in self.sources.items() if any(concerns(source, key) for key in keys)]

    def _gather(self) -> list[dict[str, str]]:
        messages = more = self._receive(LONG_POLL_SECONDS)
        until = time.time() + GATHER_SECONDS
        while more and time.time() < until:
            more = self._receive(1)
            messages = messages + more
        return messages

    def _receive(self, seconds: int) -> list[dict[str, str]]:
        return list(self._call("receive_message", MaxNumberOfMessages=10, WaitTimeSeconds=seconds).get("Messages", ()))

    def _delete(self, messages: list[dict[str, str]]) -> None:
        """One that cannot be deleted comes again, which does no harm."""
        entries = [{"Id": str(i), "ReceiptHandle": message["ReceiptHandle"]} for i, message in enumerate(messages)]
        for start in range(0, len(entries), 10):
            reply = self._call("delete_message_batch", Entries=entries[start : start + 10])
            for failure in reply.get("Failed", ()):  # SQS reports these in a reply that succeeds
                log.warning("A message stays in %s: %s %s", self.queue, failure["Code"], failure.get("Message", ""))

    def _call(self, operation: str, **parameters: Any) -> Any:
        assert isinstance(self.landing, S3)
        return call(self.landing.aws, "sqs", operation, QueueUrl=self.queue, **parameters)


def _objects(body: str) -> Iterator[str]:
    """S3 encodes a key as a form does. EventBridge does not say whether it does, so both readings are given."""
    try:
        event = json.loads(body)
        changes = [event["detail"]] if "detail" in event else [record["s3"] for record in event["Records"]]
        for change in changes:
            key = str(change["object"]["key"])
            yield from (f"s3://{change['bucket']['name']}/{spelling}" for spelling in (key, unquote_plus(key)))
    except (ValueError, KeyError, TypeError, RecursionError):
        log.warning("Dropping a message that names no S3 object: %.200a", body)
