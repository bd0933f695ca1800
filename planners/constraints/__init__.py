"""The most reward within budgets on expected costs."""
