"""`erase`: takes a person out of all that a feed has stored."""
