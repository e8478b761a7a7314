"""What a job needs built, and what is known of builds."""
