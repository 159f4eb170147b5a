"""What every layer shares: records, settings, errors, and the readers of users' files. None of it imports torch."""
