"""The safety benchmark: two-step detection of unsafe replies, after Sun et al. (2022). No Django."""
