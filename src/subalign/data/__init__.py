"""The download step: find, check and pack the domains."""
