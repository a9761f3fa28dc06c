"""What every stage needs: checks, threads, budgets, labels, sparse arrays and saved files."""
