"""The parts of the `million` benchmark, which share one large catalog."""
