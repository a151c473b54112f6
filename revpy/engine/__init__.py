"""The MCMC engine: a model is lowered to a flat plan, and one compiled loop runs any plan."""
