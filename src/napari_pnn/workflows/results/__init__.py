"""From measures to a paper, one way for spines, turnover and nets: design, tests and report."""
