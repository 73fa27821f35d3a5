"""Issuing and renewing the CA and its key pairs."""
