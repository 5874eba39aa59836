"""fMRI as time × location arrays, whatever file they came from."""
