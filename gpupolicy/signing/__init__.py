"""Signs a report as an in-toto statement in a DSSE envelope, and verifies such a signature."""
