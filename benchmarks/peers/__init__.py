"""A driver for each tool that `benchmarks.against_peer` times, and what they share."""
