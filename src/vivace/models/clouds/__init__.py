"""Routes to Google, AWS and Azure, and sign-in with their official libraries."""
