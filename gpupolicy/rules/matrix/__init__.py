"""The matrix.supported and golden.current rules, and the comparison with rows that they share."""
