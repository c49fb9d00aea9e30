"""Users' files: lists of genes in, tables out, and data sets opened without loading them."""
