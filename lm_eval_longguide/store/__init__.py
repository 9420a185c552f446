"""What is kept on disk: guideline files and the journal of paid replies."""
