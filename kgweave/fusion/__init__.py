"""Merge linked graphs into one."""
