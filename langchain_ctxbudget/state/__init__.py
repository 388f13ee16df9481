"""What one fit hands to the next. `saver.py` is the only place that loads or saves it."""
