"""The method of the paper (Long et al., 2025), and its four arms."""
