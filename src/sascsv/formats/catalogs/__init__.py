"""Value labels, from a format catalog or a control dataset."""
