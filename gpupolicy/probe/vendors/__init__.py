"""What is special to each vendor. Ids, modules, device nodes and packages are in the vendor table.

A vendor whose evidence is only files and commands needs no code here: declared.py reads what its
table entry lists under `reads`. Any other vendor has a module, which readers.py names.
"""
