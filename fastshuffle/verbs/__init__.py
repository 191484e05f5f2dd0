"""`sort`, `group` and `reduce`: a whole job in one call."""
