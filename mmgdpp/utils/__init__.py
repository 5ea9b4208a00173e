"""Checkpoint files, atomic writes, seeding and work directories."""
