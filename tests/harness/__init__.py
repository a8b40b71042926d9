"""What the end-to-end suite and the benchmark share."""
