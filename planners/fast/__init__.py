"""The compiled search behind ``solve``. It returns a candidate V and a policy, and proves nothing.

Start at ``search.py``. A fault here can make a solve slow or make it fail, but cannot make a
bound false: the certificate checks whatever is found.
"""
