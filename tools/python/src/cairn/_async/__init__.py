"""The client is written once, in _async. hatch_build.py derives _sync from it, so edit only the former."""
