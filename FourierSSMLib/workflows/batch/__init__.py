"""From scans on disk to results on disk, without losing anything: one scan, or a cohort that can be resumed."""
