"""A project folder: its contracts, SQL files and environments."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import yaml
from pydantic import BaseModel, Field

from lakegate.contract.model import CATALOG_NAME, Contract
from lakegate.contract.yaml_file import YamlFile
from lakegate.errors import SettingError, UsageError
from lakegate.project.heading import Heading, heading_of_wide_contract
from lakegate.quality.glue_only import glue_judges, glue_only_rules
from lakegate.services.environment import Environment
from lakegate.services.settings import EnvironmentSettings
from lakegate.text import did_you_mean

NAME = re.compile(r"\w[\w.-]*")  # what Airflow allows in a DAG id
_GLUE_SETTINGS = "`quality: glue` with an engine other than duckdb for this feed"


class _TableName(BaseModel):
    table: str = Field(pattern=rf"^{CATALOG_NAME}\.{CATALOG_NAME}$")


@dataclass(frozen=True)
class Project:
    root: Path
    env: str | None = None  # the environment's name, if it is not to come from LAKEGATE_ENV

    @classmethod
    def find(cls, default: Path | None = None) -> "Project":
        return cls(Path(os.environ.get("LAKEGATE_PROJECT") or default or ".").resolve())

    @cached_property
    def home(self) -> Path:
        return Path(os.environ.get("LAKEGATE_HOME") or self.root / ".lakegate").resolve()

    @cached_property
    def environment_name(self) -> str:
        return self.env or os.environ.get("LAKEGATE_ENV") or "local"

    @cached_property
    def environment(self) -> Environment:
        name = self.environment_name
        path = self.root / "include" / "environments" / f"{name}.yaml"
        if path.is_file():
            settings = YamlFile(path).read(EnvironmentSettings)
        elif name == "local":
            settings = EnvironmentSettings()
        else:
            chosen_by = "env" if self.env else "LAKEGATE_ENV"
            raise UsageError(f"{chosen_by} is '{name}', but {path} does not exist")
        return Environment(home=self.home if name == "local" else self.home / "environments" / name, settings=settings)

    def feeds(self) -> dict[str, Path]:
        return self._named_files("include/feeds", ".yaml", ".yml")

    def environments(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted((self.root / "include" / "environments").glob("[!.]*.yaml"))}

    def sql_files(self, folder: str) -> dict[str, Path]:
        return self._named_files(f"sql/{folder}", ".sql")

    def headings(self) -> dict[str, Heading]:
        """Leaves out the feeds whose contracts cannot be read. Each of those has a DAG that says what is wrong."""
        found = {}
        for feed in self.feeds():
            with suppress(UsageError):
                found[feed] = self.heading(feed)
        return found

    # Four ways to read a contract. Each checks more than the one before, and takes longer.

    def table_name(self, feed: str) -> str:
        """The table that the contract names, whatever is wrong with its other settings."""
        return self._contract_file(feed).read(_TableName).table

    def heading(self, feed: str) -> Heading:
        """Enough to build the feed's DAG. The columns of a wide contract are not checked."""
        with suppress(OSError, ValueError, TypeError, yaml.YAMLError):  # the full reading says what is wrong, and where
            if heading := heading_of_wide_contract(self._contract_path(feed).read_text(encoding="utf-8-sig")):
                return heading
        return Heading.model_validate(self.parsed_contract(feed))

    def parsed_contract(self, feed: str) -> Contract:
        """The contract without the checks that need an engine's libraries."""
        return self._contract_file(feed).read(Contract)

    def contract(self, feed: str) -> Contract:
        """The contract, known to suit its mode, and with rules, patterns and expressions that compile."""
        from lakegate.modes import MODES
        from lakegate.quality.compile import compile_rules
        from lakegate.staging.check_contract import check_columns

        file = self._contract_file(feed)
        contract = file.read(Contract)
        try:
            MODES[contract.mode].check(contract)
            check_columns(contract)
            checks = compile_rules(contract)
        except SettingError as error:
            raise UsageError(file.locate(error)) from None
        if any(check.glue_only for check in checks.values()) and not self._glue_judges_anywhere(contract):
            self.refuse_glue_only_rules(feed, contract, f"no environment has {_GLUE_SETTINGS}")
        return contract

    def check_evaluator(self, feed: str, contract: Contract) -> None:
        """`contract` leaves this check out, since `check` and `rebuild` work in any environment."""
        if not glue_judges(self.environment.settings, contract):
            self.refuse_glue_only_rules(feed, contract, f"'{self.environment_name}' does not have {_GLUE_SETTINGS}")

    def refuse_glue_only_rules(self, feed: str, contract: Contract, obstacle: str) -> None:
        for rule, reason in glue_only_rules(contract).items():
            refusal = rule.refusal(f"{reason}. Only Glue can evaluate this rule, and {obstacle}")
            raise UsageError(self._contract_file(feed).locate(refusal))

    def _glue_judges_anywhere(self, contract: Contract) -> bool:
        for path in self.environments().values():
            with suppress(UsageError):  # `lint` reports a wrong file
                if glue_judges(YamlFile(path).read(EnvironmentSettings), contract):
                    return True
        return False

    def check_schedule(self, feed: str, contract: Contract | Heading) -> None:
        """`contract` leaves this check out, since a load needs no schedule and a Glue job has no croniter."""
        if not contract.schedule:
            return
        from croniter import croniter

        cron = contract.schedule.cron
        try:
            croniter(cron).get_next()
        except ValueError:
            message = f"'{cron}' is not a cron expression that ever comes due"
            raise self.mistake(feed, message, "schedule", "cron") from None
        if len(cron.split()) > 5:  # Airflow reads a sixth as seconds, so EventBridge's `0 7 * * ? *` starts 60 runs
            message = f"'{cron}' has too many fields. Give five: minute, hour, day, month and weekday"
            raise self.mistake(feed, message, "schedule", "cron")

    def mistake(self, feed: str, message: str, *setting: str | int) -> UsageError:
        """An error about one setting of a contract, with its file and line."""
        return UsageError(self._contract_file(feed).locate(SettingError(message, *setting)))

    def contract_text(self, feed: str) -> str:
        """The contract as its author wrote it."""
        return self._contract_path(feed).read_text(encoding="utf-8-sig", errors="replace")

    def _contract_file(self, feed: str) -> YamlFile:
        return YamlFile(self._contract_path(feed))

    def _contract_path(self, feed: str) -> Path:
        folder, is_legal = self.root / "include" / "feeds", NAME.fullmatch(feed)
        # The usual names are tried first. Listing the folder for each feed would take quadratic time.
        for path in (folder / f"{feed}.yml", folder / f"{feed}.yaml"):
            if is_legal and path.is_file():
                return path
        feeds = self.feeds()
        if feed not in feeds:
            hint = did_you_mean(feed, feeds) if feeds else " Run lakegate in a project folder, or set LAKEGATE_PROJECT."
            raise UsageError(f"there is no feed '{feed}' in {folder}.{hint}")
        if not is_legal:
            raise UsageError(f"{feeds[feed]}:1: name the file with letters, digits, '_', '-' and '.' only")
        return feeds[feed]

    def _named_files(self, folder: str, *suffixes: str) -> dict[str, Path]:
        paths = sorted((self.root / folder).glob("[!.]*"))
        return {path.stem: path for path in paths if path.suffix.lower() in suffixes}
