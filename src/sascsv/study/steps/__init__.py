"""What a step is, and the steps that convert and verify."""
