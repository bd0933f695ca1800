"""Reading any agent's policy and values as exact tables, with a row for each state."""
