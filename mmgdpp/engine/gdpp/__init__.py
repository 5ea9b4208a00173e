"""GDPP as generator terms: one module for each source of features."""
