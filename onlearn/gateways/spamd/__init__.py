"""SpamAssassin's spamd protocol, which mail servers already speak."""
