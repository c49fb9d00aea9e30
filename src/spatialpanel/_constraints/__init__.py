"""From the wishes of a user to index arrays, and the guarantee that a panel obeys them."""
