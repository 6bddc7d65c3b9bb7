"""The frozen types that pass between layers, and small grammars: versions, units, host lists, kernel arguments."""
