"""What all objects with a ``save`` method share."""
