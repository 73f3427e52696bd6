"""E-mail messages and SMTP delivery."""
