"""The error that a report raises."""

from lm_eval_longguide.errors import LongGuideError


class ReportError(LongGuideError):
    """Results cannot be read, or the report cannot be written."""
