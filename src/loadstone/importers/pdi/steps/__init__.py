"""A transformation's steps, each as row steps."""
