"""From scans on disk to results on disk, without losing anything: one scan, or a cohort that can be resumed."""

from .cohort import segment_cases
from .scan import segment_file

__all__ = ["segment_cases", "segment_file"]
