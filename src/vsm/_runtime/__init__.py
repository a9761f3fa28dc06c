"""How a call runs: its threads, its ranges of work, its progress bar and its memory budget."""
