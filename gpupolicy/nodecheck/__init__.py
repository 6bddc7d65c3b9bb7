"""The node check: a node audits itself, and its scheduler keeps new jobs off it while it is out of policy."""
