"""What happens when workers fail."""
