"""Every rule of `suppress_below`. The kinds compute, and what may be shown is decided here.

A group of rows is *small* if it has fewer rows, or fewer distinct people, than the threshold.
Nothing that is published may rest on a small group, or give one back. docs/disclosure.md names
the relations between columns that are not tried.

    groups      what a small group is, and the tests that the other files share
    summary     a summary's cells and measures
    margins     further cells, which other results of the study would give back
    published   what earlier results, of any analysis, have shown
    turns       cells that a table hides for their sake
    differences which of their tables are set against ours
    related     columns whose figures are set against each other too
    comparison  whether ours less theirs leaves a small group
    remainders  the sums and differences of cells that are tried for that
    describe    what else a table of means and levels hides
    attrition   the steps of a filter that are merged
    profile     a profile's counts and commonest values
    mining      correlations, densities, associations and mixtures
    counts      counts outside the results: hits, the report and the terminal
    names       columns that are named after values, in messages

Figures are drawn only from what these let through. The SQL beside a result holds no figure from
the data: see `ROW_BITS` and `Context.adopt`.
"""
