"""Why two tensors differ. rules.py has the order in which the causes are tried."""
