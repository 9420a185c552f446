"""Our own method: measured orders and a length for each input, chosen by a race."""
