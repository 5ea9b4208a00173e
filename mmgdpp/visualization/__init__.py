"""Sample images, plots and training snapshots."""
