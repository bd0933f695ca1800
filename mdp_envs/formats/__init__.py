"""Tables, archives and safe writes, for every package. Nothing here imports the class ``MDP``."""
