"""The types that every other part shares, and the stored formats."""
