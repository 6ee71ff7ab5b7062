"""What the rewriting of a quantised row raises."""


class UnfitError(Exception):
    """The row cannot be computed as it is written. The message says why."""
