"""Names, figures and codes as the pages and the command write them."""
