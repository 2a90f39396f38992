"""What tests and benchmarks share: servers of their own, and simulations whose truth is known."""
