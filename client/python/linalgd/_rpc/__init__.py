"""Connections to a server, and RPCs with their deadlines and retries, whatever they carry."""
