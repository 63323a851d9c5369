"""The formula language: tree, parser, printer, simplifier and compiled evaluation."""
