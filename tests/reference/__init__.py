"""Exact results of the families, and the program that makes some of them."""
