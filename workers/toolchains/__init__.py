"""Recipes, the builder, the store of builds and prebuilt releases."""
