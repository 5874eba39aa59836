"""Eye tracking: reading measures, and their correlation with regressors."""
