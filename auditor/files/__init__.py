"""Tables, archives and safe writing."""
