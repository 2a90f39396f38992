"""The calibration job, its stored reports, and the thresholds released from them."""
