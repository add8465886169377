"""Has Glue Data Quality judge each staged delivery, inside the evaluate_quality job."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from pyspark.sql import DataFrame, Row

from lakegate import sql
from lakegate.engines.spark.engine import Spark
from lakegate.errors import LakegateError
from lakegate.findings import Findings, RuleResult
from lakegate.pipeline.evaluate import add_references
from lakegate.pipeline.feed import Feed
from lakegate.pipeline.glue.anomalies import (
    evaluation_context,
    known_anomalies,
    note_anomalies,
    note_asking,
    unanswered,
)
from lakegate.pipeline.manifest import Manifest
from lakegate.pipeline.stage import add_staged
from lakegate.quality.dqdl.ruleset import Rule, Ruleset
from lakegate.quality.glue_only import glue_only_rules
from lakegate.quality.parse import parse_ruleset
from lakegate.quality.results import revise
from lakegate.quality.rules import reads_files
from lakegate.quality.rules.anomalies import DETECT_ANOMALIES

log = logging.getLogger(__name__)


def judge_on_glue(feed: Feed, manifest: Manifest) -> Manifest:
    """Runs after `evaluate`, which finds what Glue does not give: the failing rows, and metrics for history."""
    contract, staged = feed.contract, manifest.staged
    if not (staged and contract.rules):
        return manifest
    ruleset = parse_ruleset(contract.rules)
    glue_only = glue_only_rules(contract)
    columns = [name for name, column in contract.columns.items() if column.keep or name in staged.unkept]
    findings = dict(manifest.findings)
    files = defaultdict(list)
    for file in staged.files:
        for delivery in file.deliveries:
            files[delivery].append(file)

    with Spark(feed.environment.settings.memory_mb) as engine:
        references = {
            alias: _frame(engine, (field.stored for field in table.fields), str(table.view))
            for alias, table in add_references(engine, feed).items()
        }
        # CustomSql might read a reference that does not exist yet, which should hold the file and not fail the job.
        complete = len(references) == len(contract.references)
        left_to_glue = [rule for rule in glue_only if complete or rule.type != "CustomSql"]
        for arrival in manifest.arrivals:
            found = findings[arrival.id]
            if not found.rules:
                continue
            anomalies = known_anomalies(feed, manifest, arrival, ruleset)
            findings[arrival.id] = found = revise(found, anomalies)
            if not (rules := [rule for rule in _rules_for_glue(ruleset, found, left_to_glue) if rule not in anomalies]):
                continue
            view = add_staged(engine, feed, staged.copy_with(files=files[arrival.id])).rows
            rows = _frame(engine, columns, f"{view} WHERE delivery_id = {sql.text(arrival.id)}").persist()
            context = evaluation_context(feed, arrival, ruleset)
            note_asking(feed, arrival, rules)
            with engine.as_the_job_had_it():
                verdicts = _verdicts(ruleset, rules, partial(_run, context, rows, references))
            note_anomalies(feed, arrival, rules, verdicts)
            findings[arrival.id] = with_verdicts(found, ruleset, verdicts)
            rows.unpersist()
    return manifest.copy_with(findings=findings)


def _frame(engine: Spark, columns: Iterable[str], source: str) -> DataFrame:
    """Glue has one kind of timestamp. In the session's zone, UTC, a clock time keeps its digits."""
    frame = engine.frame(f"SELECT {sql.names(columns)} FROM {source}")
    clocks = [name for name, kind in frame.dtypes if kind == "timestamp_ntz"]
    return frame.withColumns({name: frame[name].cast("timestamp") for name in clocks})


def _rules_for_glue(ruleset: Ruleset, findings: Findings, glue_only: Collection[Rule]) -> list[Rule]:
    """The rules that Glue can judge. The others keep the built-in evaluator's results, which are in `findings`.

    Glue's history counts held files and goes by the order of runs, so it cannot judge a dynamic rule. File rules need
    a frame that comes straight from S3. A frame without rows has no columns. An ERROR, such as a reference table that
    is missing, would fail the job where it should hold the file.
    """
    results = zip(ruleset.rules, findings.rules, strict=True)
    sound = (rule for rule, result in results if result.result != "ERROR" or rule in glue_only)
    return [rule for rule in sound if findings.rows and not rule.is_dynamic and not reads_files(rule)]


def _verdicts(ruleset: Ruleset, rules: Sequence[Rule], run: Callable[..., list[Row]]) -> dict[str, RuleResult]:
    """The results by each rule's text. Glue reprints rules, so one that is not recognised is run again, alone."""
    by_text = {_as_printed(outcome["Rule"]): [outcome] for outcome in run(ruleset.for_glue(rules), publish=True)}
    results = {}
    for rule in rules:
        found = by_text.get(_as_printed(rule.text))
        if not found and rule.type == DETECT_ANOMALIES:
            results[rule.text] = unanswered(rule)
            continue
        if not found:
            found = run(replace(ruleset, analyzers=()).for_glue([rule]), publish=False)
        if len(found) != 1:
            raise LakegateError(f"Glue Data Quality gave {len(found)} outcomes for the rule {rule.text}")
        results[rule.text] = _result(rule, found[0])
    return results


def _run(context: str, rows: DataFrame, references: Mapping[str, DataFrame], ruleset: str, publish: bool) -> list[Row]:
    """Glue files the results and metrics under `context`. Its libraries exist only inside a job."""
    from awsglue.context import GlueContext
    from awsglue.dynamicframe import DynamicFrame
    from awsgluedq.transforms import EvaluateDataQuality

    glue = GlueContext(rows.sparkSession.sparkContext)
    others = {alias: DynamicFrame.fromDF(frame, glue, alias) for alias, frame in references.items()}
    for alias, other in others.items():  # the guide does not say that CustomSql sees additional data sources
        other.toDF().createOrReplaceTempView(f"`{alias.replace('`', '``')}`")
    collection = EvaluateDataQuality().process_rows(
        frame=DynamicFrame.fromDF(rows, glue, "primary"),
        ruleset=ruleset,
        publishing_options={
            "dataQualityEvaluationContext": context,
            "enableDataQualityResultsPublishing": publish,
            "enableDataQualityCloudWatchMetrics": publish,
        },
        **({"additional_data_sources": others} if others else {}),
        # Glue Studio's scripts ask for this, and the guide does not say that anomalies are found without it.
        **({"additional_options": {"observations.scope": "ALL"}} if DETECT_ANOMALIES in ruleset else {}),
    )
    return list(collection.select("ruleOutcomes").toDF().collect())


def with_verdicts(findings: Findings, ruleset: Ruleset, verdicts: Mapping[str, RuleResult]) -> Findings:
    """Puts Glue's results in place of the built-in ones. The failing rows that were found for those are kept."""
    revised = {}
    for rule, ours in zip(ruleset.rules, findings.rules, strict=True):
        revised[rule] = result = verdicts.get(ours.rule, ours)
        if ours.result not in (result.result, "ERROR"):
            log.warning("%s: Glue says %s, and the built-in evaluator %s", rule.text, result.result, ours.result)
    return revise(findings, revised)


def _as_printed(rule: str) -> str:
    """Outside its quotes, Glue changes a rule's spaces and the case of `and` and `or`."""
    parts = re.findall(r'"(?:\\.|[^"\\])*"|\w+|\S', rule)
    if parts[:1] == [DETECT_ANOMALIES]:  # its parameters may be written with or without quotes
        parts = [part.strip('"') for part in parts]
    return " ".join(part.lower() if part in ("AND", "OR") else part for part in parts)


def _result(rule: Rule, outcome: Row) -> RuleResult:
    metrics = {name: value for name, value in (outcome["EvaluatedMetrics"] or {}).items() if value is not None}
    if outcome["Outcome"] == "Passed":
        return RuleResult(rule=rule.text, result="PASS", metrics=metrics)
    message = outcome["FailureReason"] or f"Glue's outcome is {outcome['Outcome']}."
    failed = outcome["Outcome"] == "Failed"
    if rule.type == DETECT_ANOMALIES and not failed:
        return unanswered(rule, message)
    return RuleResult(rule=rule.text, result="FAIL" if failed else "ERROR", metrics=metrics, message=message)
