"""The birth-death process with sampling through time, piecewise-constant rates and events that strike all lineages."""
