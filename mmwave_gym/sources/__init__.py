"""Sources of clean power per beam. Tasks hide it behind noise, budgets and procedures."""
