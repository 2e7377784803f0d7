"""The one rule that judges neither a Site nor a run."""

UNUSED = "unused-suppression"
OTHER_RULES = {UNUSED: "A `cudabuiltins: ignore` comment silences nothing, or names no rule."}
