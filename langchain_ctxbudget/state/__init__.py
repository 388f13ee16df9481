"""What one fit hands to the next. Every fit loads and saves it through `saver.py`."""
