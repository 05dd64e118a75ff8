"""A release in the forms that other trainers read."""
