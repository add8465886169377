"""What a rebuild finds in deliveries that have passed once already."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from lakegate.decisions.decide import overruled
from lakegate.findings import Findings, Problem
from lakegate.iceberg.rows import TableRows
from lakegate.iceberg.shape import Shape
from lakegate.iceberg.state import TableState
from lakegate.ledger.delivery import Delivery
from lakegate.operations.rebuild.reshape import add_foreign
from lakegate.pipeline.stage import add_staged
from lakegate.pipeline.staged_rows import StagedRows
from lakegate.quality.compile import unrepeatable_rules
from lakegate.quality.dqdl.ruleset import Rule
from lakegate.quality.glue_only import glue_only_rules
from lakegate.quality.history import judge_by_history, runs_needed
from lakegate.quality.rules.anomalies import DETECT_ANOMALIES
from lakegate.staging.keys import key_owners, shared_keys, taken_keys

_NOT_ASKED = 'A rebuild does not ask Glue. To rebuild without its verdict, give the rule labels=["severity"="warn"]'


def recheck(
    batch: StagedRows,
    state: TableState,
    shape: Shape,
    chosen: Sequence[Delivery],
    loading: list[str],
    *,
    ranged: bool,
    reread: bool,
) -> dict[str, Findings]:
    """Rules do not stop a delivery that was forced, or whose rows stay out of the table."""
    contract, mode, stays = batch.feed.contract, batch.feed.mode, set(loading)
    glue_only = {rule.text: rule for rule in glue_only_rules(contract)}
    # What Glue said of the stored values does not hold for values that are read anew.
    unrepeatable = unrepeatable_rules(contract) - (glue_only.keys() if reread else set())
    runs = runs_needed(contract)
    findings: dict[str, Findings] = {}
    histories: dict[str, list[Findings]] = defaultdict(list)  # by sender
    for delivery in chosen:
        found, history = batch.manifest.findings[delivery.id], histories[delivery.sender_key]
        found = judge_by_history(contract, found, history[-runs:]) if runs else found
        found = _without_glue(_keep_passes(found, delivery.findings, unrepeatable), glue_only)
        findings[delivery.id] = overruled(found) if delivery.forced or delivery.id not in stays else found
        if delivery.id in stays or mode.takes_snapshots:
            history.append(found)
    if contract.key and mode.owns_keys:
        for id_, problem in _taken_keys(batch, state, shape, loading, ranged).items():
            findings[id_] = findings[id_].plus([problem])
    return findings


def _keep_passes(now: Findings, then: Findings, rules: set[str]) -> Findings:
    """These rules depend on the clock, on history, on other tables or on Glue, so a pass at the time still counts."""
    kept = {result.rule: result for result in then.rules if result.result == "PASS" and result.rule in rules}
    return now.copy_with(
        rules=[kept.get(result.rule, result) for result in now.rules],
        problems=[problem for problem in now.problems if problem.rule not in kept],
        warnings=[warning for warning in now.warnings if warning.rule not in kept],
    )


def _without_glue(findings: Findings, glue_only: Mapping[str, Rule]) -> Findings:
    """A rule without Glue's pass stops the rebuild. But anomalies go by the order of arrival, which is past."""
    problems, warnings = [], list(findings.warnings)
    for problem in findings.problems:
        rule = glue_only.get(problem.rule or "")
        if rule is None:
            problems.append(problem)
        elif rule.type == DETECT_ANOMALIES:
            warnings.append(problem)
        else:
            problems.append(problem.copy_with(message=f"{problem.message} {_NOT_ASKED}"))
    return findings.copy_with(problems=problems, warnings=warnings)


def _taken_keys(
    batch: StagedRows, state: TableState, shape: Shape, loading: list[str], ranged: bool
) -> dict[str, Problem]:
    key, turns = state.definition.key, {id_: turn for turn, id_ in enumerate(loading)}
    owners: dict[str, set[str]] = defaultdict(set)
    with batch.feed.engine() as engine:
        staged = add_staged(engine, batch.feed, batch.staged)
        if not batch.staged.keys_distinct:
            for group in shared_keys(engine, staged.rows, key):
                ranked = sorted(group & turns.keys(), key=turns.__getitem__)
                for id_ in ranked[1:]:
                    owners[id_].add(ranked[0])
        rows = TableRows(engine, state, shape)
        staying = rows.add_keys_near(staged.rows) if ranged else add_foreign(rows)
        for id_, owner in key_owners(engine, staged.rows, staying, key):
            if id_ in turns and owner not in turns:
                owners[id_].add(owner)
        return taken_keys(engine, staged, staying, key, owners) if owners else {}
