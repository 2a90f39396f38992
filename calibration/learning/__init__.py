"""Models that run on this machine: pretrained, trained here, or writing negatives. No Django."""
