"""Statistical estimators and tests on arrays."""
