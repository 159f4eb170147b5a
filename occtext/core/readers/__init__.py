"""One reader for each kind of file that users bring. Whatever a file holds is used, named or refused."""
