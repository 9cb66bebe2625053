"""A cohort's shapes and measures, scored and compared."""
