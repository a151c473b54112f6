"""Analyses: MCMC, heated chains, stopping rules, marginal likelihoods and calibration."""
