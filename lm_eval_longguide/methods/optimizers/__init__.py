"""Improving a guideline, or a bare instruction, with a prompt optimizer (paper, D.3)."""
