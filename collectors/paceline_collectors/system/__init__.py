"""What Paceline needs from the operating system."""
