"""What users read: tables, scores and pictures."""
