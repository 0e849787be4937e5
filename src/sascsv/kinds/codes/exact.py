"""Rows where any of the columns equals any code."""

from sascsv.kinds.codes.row_match import RowMatch


class Exact(RowMatch):
    pass


KIND = Exact
