"""Work that takes several stages. The stages themselves do not know of each other."""
