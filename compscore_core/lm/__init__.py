"""One forward pass of a causal language model, shared by the regressors that read it."""
