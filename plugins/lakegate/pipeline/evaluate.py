"""Judges each staged delivery by the contract's rules."""

from lakegate.pipeline.feed import Feed
from lakegate.pipeline.manifest import Manifest
from lakegate.pipeline.stage import add_staged
from lakegate.quality.evaluate import evaluate_rules, failed_rules
from lakegate.quality.rules import compile_rules


def evaluate(feed: Feed, manifest: Manifest) -> Manifest:
    """A delivery with unreadable values gets no score: rules would take those values for nulls."""
    rules, key = compile_rules(feed.contract), feed.contract.key
    typed = [delivery for delivery, findings in manifest.findings.items() if findings.typed]
    if not (manifest.staged and rules and typed):
        return manifest

    # Staging's key check also answers IsUnique on the key, unless a part of some key is empty.
    faulty_columns = {problem.column for delivery in typed for problem in manifest.findings[delivery].problems}
    distinct = key if manifest.staged.keys_distinct and faulty_columns.isdisjoint(key) else ()
    with feed.engine() as engine:
        add_staged(engine, feed, manifest.staged)
        results = evaluate_rules(engine, rules, typed, distinct)
        problems = failed_rules(engine, rules, results, key)

    judged = {
        delivery: manifest.findings[delivery].plus(problems.get(delivery, [])).model_copy(update={"rules": outcomes})
        for delivery, outcomes in results.items()
    }
    return manifest.model_copy(update={"findings": manifest.findings | judged})
