"""Posterior prediction: data simulated from the samples of an analysis, and analyses of those data."""
