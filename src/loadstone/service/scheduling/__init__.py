"""What happens with nobody asking: due runs, watches and deliveries."""
