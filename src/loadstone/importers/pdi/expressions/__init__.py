"""PDI's values, masks, conditions and formulas, as SQL."""
