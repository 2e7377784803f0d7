"""Which rules are reported in which files."""

from collections.abc import Sequence

from cudabuiltins.model.results import Finding, Unanalysed
from cudabuiltins.project.configuration import Configuration
from cudabuiltins.project.settings import Settings, rules_named
from cudabuiltins.project.suppressions import unsuppressed


class Choice:
    def __init__(self, select: Sequence[str], ignore: Sequence[str]) -> None:
        self._selected, self._ignored = rules_named(select), rules_named(ignore)

    def wants(self, rule: str, file: str, settings: Settings) -> bool:
        """The options win over the settings."""
        if rule in self._ignored:
            return False
        if self._selected:
            return rule in self._selected
        if rule in settings.ignore or (settings.select and rule not in settings.select):
            return False
        return not any(
            rule in rules and patterns.match(file) for patterns, rules in settings.per_file_ignores
        )


class RunChoice:
    """Which findings of a run are reported, by the options, the settings and suppression comments."""

    def __init__(self, choice: Choice, configuration: Configuration, main: str) -> None:
        """A header that lies outside every project goes by the settings of the file `main`."""
        self._choice, self._configuration, self._main = choice, configuration, main

    def reports(self, finding: Finding) -> bool:
        settings = self._configuration.settings_of(finding.file)
        settings = settings if settings.path else self._configuration.settings_of(self._main)
        is_wanted = self._choice.wants(finding.rule, finding.file, settings)
        return is_wanted and any(unsuppressed([finding], (), lambda *_: True))


def stopped_in_silence(halt: Finding) -> Unanalysed:
    reason = f"the run stopped at a fault of the rule `{halt.rule}`, which is not reported"
    return Unanalysed(halt.file, halt.line, reason, blocking=True)
