"""Messages as the library sees them: numbered, hashed, and grouped into steps."""
