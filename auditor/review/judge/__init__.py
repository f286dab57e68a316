"""A language model as a reviewer whose answers are evidence."""
