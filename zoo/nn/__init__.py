"""Plain torch modules, written once over the sparse primitives."""
