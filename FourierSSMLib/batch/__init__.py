"""From scans on disk to results on disk, without losing anything: one scan, or a cohort that can be resumed."""

from .cohort import check_cohort_outputs, segment_cases
from .scan import segment_file

__all__ = ["check_cohort_outputs", "segment_cases", "segment_file"]
