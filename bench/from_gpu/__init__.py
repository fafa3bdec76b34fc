"""Times calls whose data starts and ends on the GPU."""
