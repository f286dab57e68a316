"""A model's predictions: imported or made here, their categories, and confident learning."""
