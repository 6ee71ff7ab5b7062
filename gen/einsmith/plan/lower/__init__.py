"""From a formula to problems.

`algebra` rewrites it into cheaper trees, `sequence` fuses its statements and gives temporaries
their scratch, and `assignment` makes problems of each statement.
"""
