"""Rows where any of the columns equals any code."""

from sascsv.queries.code_lists.row_match import RowMatch


class Exact(RowMatch):
    pass


KIND = Exact
