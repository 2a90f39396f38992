"""Each criterion's judge in a project: its numbered versions, their tries on the learning set, and its page."""
