"""Running someone else's program: what it may see, and how much it may use."""
