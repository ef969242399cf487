"""Every method as a command: ``python -m recipes`` lists them."""
