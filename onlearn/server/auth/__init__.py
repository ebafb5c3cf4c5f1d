"""Who may connect, and what each key may do."""
