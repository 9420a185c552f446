"""How a guideline is learned."""
