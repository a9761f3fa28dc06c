"""From text to token ids. The public names are imported from `vsm` itself."""
