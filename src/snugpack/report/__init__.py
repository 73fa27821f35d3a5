"""`snugpack report`: gathers what core finds in a snapshot into one `Report`, and lays it out as a page."""
