"""The bridge to lm-evaluation-harness. Imported at every Python start, so it stays empty."""
