"""The one caller, which sends every request, and the models that need no harness."""
