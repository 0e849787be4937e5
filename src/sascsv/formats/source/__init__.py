"""What every reader gives and every writer takes."""
