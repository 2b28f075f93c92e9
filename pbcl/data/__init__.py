"""Named data sets, the bundled sample and the files that users bring."""
