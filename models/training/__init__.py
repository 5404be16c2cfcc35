"""Training and evaluation. Serving imports nothing from here."""
