"""Times the six example programs on linalgd, and on the array libraries in process."""
