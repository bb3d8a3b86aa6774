"""Models' own configs as recipes. `table.py` lists the libraries, and `families.py` transformers' classes."""
