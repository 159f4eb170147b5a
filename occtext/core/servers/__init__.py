"""Local servers that obey only their owner, and end with the command that started them."""
