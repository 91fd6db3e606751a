"""The same study across real sites, with no record leaving its hospital."""
