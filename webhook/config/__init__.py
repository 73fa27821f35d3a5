"""The config file: a module for each section, and its reading and reloading."""
