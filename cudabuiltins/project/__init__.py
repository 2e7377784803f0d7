"""A checked project: its files, compile database, settings, suppression comments and fixes."""
