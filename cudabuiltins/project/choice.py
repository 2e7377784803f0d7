"""Which rules are reported in which files."""

from collections.abc import Sequence

from cudabuiltins.project.settings import Settings, rules_named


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
