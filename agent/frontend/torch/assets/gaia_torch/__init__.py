"""Gaia's PyTorch front end. Gaia starts it, and talks to it as server.py describes."""
