"""Times decompositions from NumPy array to NumPy array, through the service and in process."""
