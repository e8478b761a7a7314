"""What runs around a build's commands, inside its sandbox. They start once for each file, so they import little."""
