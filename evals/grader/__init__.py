"""How often the grader of `faithchain eval` agrees with labelled replies."""
