"""Checks a delivery that was kept out again, from its archived original, and loads it if it passes."""

from lakegate.decisions.decide import RELEASABLE
from lakegate.decisions.rebuild import redated
from lakegate.decisions.request import Release
from lakegate.decisions.senders import Spellings
from lakegate.errors import UsageError
from lakegate.ledger.delivery import Delivery, Outcome
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import Manifest
from lakegate.pipeline.outdated_dates import new_dates
from lakegate.pipeline.runner import run


def plan_release(feed: Feed, wanted: str, request: Release) -> Manifest:
    """A batch of one, which the usual steps take from here. It is empty if the delivery is loaded already."""
    _check_options(request, feed)
    ledger = feed.read_ledger()
    delivery = ledger.find(wanted)
    if request.was_met(delivery, "release") or delivery.is_loaded:
        return Manifest(feed=feed.name, contract=feed.contract, release=request)
    state = f"{delivery.named} is {delivery.outcome}: {delivery.history[-1].reason}"
    if delivery.outcome not in RELEASABLE:
        raise UsageError(f"{state}. Only a held, undone or duplicate delivery can be released")
    if delivery.outcome == Outcome.DUPLICATE and not request.force:
        raise UsageError(f"{state}. To load it all the same, give --force --reason TEXT")
    (delivery,) = redated([delivery], new_dates(feed, ledger, [delivery]))
    delivery = delivery.copy_with(sender=Spellings(feed.contract.source, ledger.senders()).spelled(delivery.sender))
    return Manifest(feed=feed.name, contract=feed.contract, arrivals=[delivery.arrival], release=request)


def _check_options(request: Release, feed: Feed) -> None:
    if request.force and not (request.reason or "").strip():
        raise UsageError("--force needs --reason, which the ledger keeps")
    if request.keep_both and request.replace:
        raise UsageError("--keep-both and --replace contradict each other. Give one")
    if request.keep_both and not feed.mode.can_keep_both:
        raise UsageError(f"--keep-both goes only with `mode: append`, not {feed.contract.mode}")


def release(feed: Feed, wanted: str, request: Release) -> Delivery:
    """Returns the delivery as it is afterwards, which may be held again."""
    manifest = plan_release(feed, wanted, request)
    run(feed, manifest)
    return feed.read_ledger().find(manifest.arrivals[0].id if manifest.arrivals else wanted)
