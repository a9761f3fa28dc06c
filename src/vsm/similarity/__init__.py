"""Cosines and exact nearest neighbours."""
