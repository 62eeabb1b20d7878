"""Training, with torch. Nothing else imports it, and it is loaded only when asked for."""
