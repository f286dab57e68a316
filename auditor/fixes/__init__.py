"""`fix`: teaching the model of claims, listing its likely changes, and measuring them."""
