"""Long trials, run by hand with `make trial-NAME`. Each stays on loopback and stops by itself."""
