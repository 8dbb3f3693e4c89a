"""The types, the errors, and the driver that runs one piece of logic sync or async."""
