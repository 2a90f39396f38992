"""A project's stored uses of `learning` and `safety`: trained models, benchmarks and robustness checks."""
