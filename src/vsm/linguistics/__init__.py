"""Word lists, phrases, concordances and change in use: what a corpus linguist asks of a text."""
