"""False positives, coverage and power of the public functions, with their default settings."""
