"""Running methods: the plan, the budget, the verdict and the file."""
