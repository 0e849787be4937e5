"""The kinds that build a cohort study: people, their days, and the table that describes them."""
