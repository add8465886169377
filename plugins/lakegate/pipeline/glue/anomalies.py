"""Remembers which files Glue has been asked about for anomalies, unless it found none.

Glue's model learns every value that it is shown, so the same file may pass when a retry or a release shows it again.
"""

import re
from collections.abc import Mapping, Sequence

from lakegate.findings import RuleResult
from lakegate.ledger.delivery import Arrival
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import Manifest
from lakegate.quality.dqdl.ruleset import Rule, Ruleset
from lakegate.quality.rules.anomalies import DETECT_ANOMALIES
from lakegate.text import fingerprint

_UNANSWERED = (
    "Not evaluated: Glue was asked and gave no verdict. It may have learnt the value, so it is not asked again. "
    "If the file is right, release it with --force."
)


def unanswered(rule: Rule, reason: str | None = None) -> RuleResult:
    return RuleResult(rule=rule.text, result="ERROR", message=f"{_UNANSWERED} {reason or ''}".strip())


def evaluation_context(feed: Feed, arrival: Arrival, ruleset: Ruleset) -> str:
    """Glue files statistics under this name, so each sender needs its own for a model of its own.

    Other feeds keep one name, since each also costs a set of CloudWatch metrics.
    """
    if not (arrival.sender and any(rule.type == DETECT_ANOMALIES for rule in ruleset.rules)):
        return feed.name
    readable = re.sub(r"[^a-z0-9]+", "_", arrival.sender_key)[:40]
    return f"{feed.name}_{readable}_{fingerprint(arrival.sender_key, 8)}"


def known_anomalies(feed: Feed, manifest: Manifest, arrival: Arrival, ruleset: Ruleset) -> dict[Rule, RuleResult]:
    """The ledger has those of a delivery that is being released. The work area has them from before any commit."""
    rules = [rule for rule in ruleset.rules if rule.type == DETECT_ANOMALIES]
    recorded = feed.read_ledger().with_any(id=[arrival.id]) if rules and manifest.release else []
    asked = {result.rule: result for d in recorded for result in d.findings.rules if _is_final(result)}
    found = {rule: asked.get(rule.text) or feed.work.read_record(_key(arrival, rule), RuleResult) for rule in rules}
    return {rule: result for rule, result in found.items() if result}


def note_asking(feed: Feed, arrival: Arrival, rules: Sequence[Rule]) -> None:
    """Comes before the question, since the job may die with the answer."""
    note_anomalies(feed, arrival, rules, {rule.text: unanswered(rule) for rule in rules})


def note_anomalies(feed: Feed, arrival: Arrival, rules: Sequence[Rule], verdicts: Mapping[str, RuleResult]) -> None:
    for rule in rules:
        if rule.type != DETECT_ANOMALIES:
            continue
        if verdicts[rule.text].result == "PASS":
            feed.work.remove(_key(arrival, rule))  # another contract may read other values from the same bytes
        else:
            feed.work.write_record(_key(arrival, rule), verdicts[rule.text])


def _is_final(result: RuleResult) -> bool:
    return result.result == "FAIL" or (result.message or "").startswith(_UNANSWERED)


def _key(arrival: Arrival, rule: Rule) -> str:
    return f"anomalies/{fingerprint(arrival.sender_key + arrival.sha256 + rule.text, 32)}.json"
