"""Other programs' network files.

A format is a line in `support.files.FORMATS` and a module of that name, which has `read(reader)`
and a `FORMAT` that says how it is written. They all share `syntax`, `reading` and `writing`; those
in braces share `blocks`, and those in XML `markup`.
"""
