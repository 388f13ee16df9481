"""Pure: which steps are folded, how the others look, and the request that they make."""
