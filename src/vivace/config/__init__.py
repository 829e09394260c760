"""What users write: settings, context files, skills and ignore files."""
