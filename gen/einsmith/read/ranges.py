"""Range and limits now live in einsmith.model.ranges."""

from einsmith.model.ranges import Range, limits

__all__ = ["Range", "limits"]
